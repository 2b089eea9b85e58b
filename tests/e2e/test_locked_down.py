"""An install with Helm 3 that watches two namespaces, and takes reports over TLS."""

import pytest

from tests.e2e.cluster.tools import succeeds
from tests.e2e.namespace import Namespace, group, job, sdk_template, template
from tests.harness import wait_for

SCORE = """
assert os.environ["TRIALYARD_URL"].startswith("https://")
for step in trial.steps():
    trial.report({"score": step})
"""


@pytest.fixture(scope="module")
def helm_version():
    return 3


@pytest.fixture(scope="module")
def watched(own_cluster):
    namespaces = [Namespace.create("trialyard-watched") for _ in range(2)]
    yield namespaces
    for namespace in namespaces:
        namespace.remove()


@pytest.fixture(scope="module")
def values(watched):
    enabled = {option: {"enabled": True} for option in ("networkPolicy", "dashboards")}
    return {"watchNamespaces": [namespace.name for namespace in watched], **enabled}


def may(user, verb, resource, namespace):
    resource, _, subresource = resource.partition("/")
    options = (f"--as={user}", f"--namespace={namespace.name}", f"--subresource={subresource}")
    return succeeds("kubectl", "auth", "can-i", verb, resource, *options)


def test_it_runs_the_watched_namespaces_alone(watched, team):
    team.apply(group("ignored", template("true")))
    for namespace in watched:
        namespace.apply(group("seen", template("true", bundles=[{"count": 2, "cpu": "50m"}])))
    for namespace in watched:
        namespace.wait("trialgroup/seen", phase="Succeeded")
    assert team.status("trialgroup/ignored") == {}


def test_reports_pass_through_the_standby_over_tls(release, watched):
    leader = release.leader()
    [standby] = release.pods().keys() - {leader}
    release.home.kubectl("label", "pod", standby, "standby=true")
    release.home.patch("service/trialyard", {"spec": {"selector": {"standby": "true"}}})
    try:
        watched[0].apply(job("secure", sdk_template(SCORE), maxTrials=2, maxSteps=5))
        assert watched[0].wait("tuningjob/secure", phase="Succeeded")["trials"]["succeeded"] == 2
        assert [trial["reports"] for trial in watched[0].trials("secure").values()] == [5, 5]
    finally:
        release.home.patch("service/trialyard", {"spec": {"selector": {"standby": None}}})
    assert release.leader() == leader
    release.check_health()


def test_an_upgrade_keeps_the_certificate(release):
    before = release.home.get("secret/trialyard-tls")["data"]
    assert "--namespace" in release.upgrade()
    assert release.home.get("secret/trialyard-tls")["data"] == before


def test_the_operator_can_do_little_outside_them(release, watched, team):
    for verb, resource in [("create", "pods"), ("get", "pods/log"), ("list", "tuningjobs")]:
        assert may(release.account, verb, resource, watched[1])
        assert not may(release.account, verb, resource, team)
    for verb, resource in [("get", "secrets"), ("create", "pods/exec"), ("update", "tuningjobs")]:
        assert not may(release.account, verb, resource, watched[1])
    assert not may(release.account, "patch", "nodes", team)


def test_the_built_in_roles_cover_jobs(team):
    for role in ("view", "edit", "admin"):
        team.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        wait_for(lambda role=role: may(role, "list", "trialgroups", team), what="the binding to take effect")
        assert may(role, "create", "tuningjobs", team) == (role != "view")
        assert not may(role, "patch", "tuningjobs/status", team)


def test_jobs_outlive_an_uninstall_and_go_on_after_the_next_install(release, watched):
    watched[1].apply(job("kept", template("echo score=1"), maxTrials=1))
    before = watched[1].wait("tuningjob/kept", phase="Succeeded")
    release.uninstall()
    assert watched[1].status("tuningjob/kept")["best"] == before["best"]

    watched[1].patch("tuningjob/kept", {"spec": {"maxTrials": 2}})
    release.upgrade()
    watched[1].kubectl(
        "wait", "tuningjob/kept", "--for=jsonpath={.status.trials.succeeded}=2", "--timeout=2m"
    )
