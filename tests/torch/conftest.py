import os

import pytest

from tests.torch.support import TORCH_BIN

# They run under the torch environment's Python.
collect_ignore = ["components"]


@pytest.fixture(scope="session", autouse=True)
def torch_on_path():
    """Before the sandbox starts, since its pods inherit PATH."""
    assert (TORCH_BIN / "torchrun").exists(), "run `make install-torch` first"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(TORCH_BIN), prepend=os.pathsep)
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield
