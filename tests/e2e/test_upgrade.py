"""From the last release's chart, image and SDK to today's chart with its defaults."""

import pytest

from tests.e2e.cluster import images
from tests.e2e.cluster.tools import run, unpack_release
from tests.e2e.counting import SDK, in_mid_job
from tests.e2e.namespace import job, sdk_template
from tests.e2e.release import CRDS, Release
from trialyard.generate.crds import crds


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack_release(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def release(home, released):
    run("kubectl", "delete", "crd", *CRDS, "--ignore-not-found")
    home.kubectl("delete", "secret", "trialyard-tls", "--ignore-not-found")
    installed = Release(home, 4)
    try:
        installed.upgrade(released / "charts/trialyard", images.RELEASED_OPERATOR)
        yield installed
    finally:
        installed.uninstall()


def test_an_upgrade_loses_no_running_trial_and_turns_tls_on(release, team, released):
    team.kubectl("create", "configmap", "sdk", f"--from-file={released}/sdk/trialyard_sdk")
    old = sdk_template(f"assert os.path.ismount(trialyard_sdk.__path__[0]){SDK}")
    pod = old["podTemplate"]["spec"]
    pod["volumes"] = [{"name": "sdk", "configMap": {"name": "sdk"}}]
    pod["containers"][0]["volumeMounts"] = [{"name": "sdk", "mountPath": "/app/trialyard_sdk"}]
    team.patch(f"crd/{CRDS[0]}", {"spec": {"names": {"shortNames": ["stale"]}}})

    with in_mid_job(team, old):
        before = release.pods()
        release.upgrade()
        assert not release.pods().keys() & before.keys()

    for crd in crds():
        stored = team.get(f"crd/{crd['metadata']['name']}")["spec"]
        assert (stored["names"], stored["versions"]) == (crd["spec"]["names"], crd["spec"]["versions"])
    secure = 'trial.report({"score": os.environ["TRIALYARD_URL"].count("https://")})'
    team.apply(job("after", sdk_template(secure), maxTrials=1))
    assert team.wait("tuningjob/after", phase="Succeeded")["best"]["value"] == 1
