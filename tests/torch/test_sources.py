import pytest

from tests.torch import unchanged
from tests.torch.support import TORCH_BIN, succeeded


@pytest.mark.parametrize("source", unchanged.SOURCES)
def test_asha_by_lightnings_files(cluster, source):
    cluster.add_nodes(1, cpu=2)
    cluster.start_operator(forked=True)
    template = {
        "image": "test",
        "command": [str(TORCH_BIN / "python"), *unchanged.ARGUMENTS],
        "bundles": [{"cpu": 1}],
        "podTemplate": {"spec": {"terminationGracePeriodSeconds": 1}},
    }
    status = succeeded(cluster, cluster.apply(unchanged.job(source, template)))
    unchanged.check(status, *(each["status"] for each in cluster.list("TrialGroup")))
