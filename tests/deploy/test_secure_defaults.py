"""The operator under the chart's roles, and with its arguments for TLS and the metrics."""

import asyncio
import base64
import contextlib
import http.client
import os
import ssl
from datetime import UTC, datetime, timedelta

import pytest
import trustme
import yaml
from cryptography import x509

from tests.controllers.jobs import Job, go, sdk, shell
from tests.harness import wait_for
from tests.kube.stand_in import in_loop, running
from trialyard.kube.certificates import make_certificate, stored_certificate
from trialyard.kube.client import ApiError, connect
from trialyard.kube.kinds import SECRET
from trialyard.kube.rights import NotInstalled
from trialyard.reporting import tls
from trialyard.sandbox.ports import LOOPBACK

# Reports every tenth of a second until the test creates $DIR/go, and then says how often it did.
COUNTING = """
import os, time, trialyard_sdk
def train(trial):
    for step in trial.steps():
        if os.path.exists(os.environ["DIR"] + "/go"):
            return trial.report({"score": step, "total": step})
        trial.report({"score": step})
        time.sleep(0.1)
trialyard_sdk.run(train)
"""


@pytest.fixture
def chart(helm, cluster):
    """Applies the chart's accounts and roles. Returns a kubeconfig and the arguments that are under test."""
    values = {"crds": {"install": True}, "serviceMonitor": {"enabled": True}}
    objects = helm.render(values, cluster.namespace)
    for obj in objects:
        if obj["kind"] == "ServiceAccount" or "Role" in obj["kind"]:
            cluster.apply(obj)
    [pod] = [obj["spec"]["template"]["spec"] for obj in objects if obj["kind"] == "Deployment"]
    wanted = ("--tls-", "--leader-elect", "--upgrade-crds")
    arguments = [each for each in pod["containers"][0]["args"] if each.startswith(wanted)]
    return cluster.account_kubeconfig("trialyard"), arguments


def token_in(kubeconfig):
    return yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["token"]


def pods_token(cluster, pod):
    bound = {"kind": "Pod", "apiVersion": "v1", "name": pod["metadata"]["name"]}
    path = cluster.api.path("ServiceAccount", cluster.namespace, "default", "token")
    spec = {"audiences": ["trialyard.dev"], "boundObjectRef": bound}
    return cluster.api.request("POST", path, {"spec": spec})["status"]["token"]


def trust(authority):
    context = ssl.create_default_context(cadata=authority.decode())
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def trust_secret(cluster):
    return trust(base64.b64decode(cluster.get("Secret", "trialyard-tls")["data"]["ca.crt"]))


def ask(port, path, context=None, token=None, method="GET"):
    if context:
        connection = http.client.HTTPSConnection(LOOPBACK, port, timeout=30, context=context)
    else:
        connection = http.client.HTTPConnection(LOOPBACK, port, timeout=30)
    with contextlib.closing(connection):
        connection.request(method, path, headers={"Authorization": f"Bearer {token}"} if token else {})
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def url_of(pod):
    return next(
        each["value"] for each in pod["spec"]["containers"][0]["env"] if each["name"] == "TRIALYARD_URL"
    )


def test_turning_tls_on_costs_a_trial_nothing_and_new_pods_must_use_it(cluster, chart):
    kubeconfig, arguments = chart
    cluster.add_nodes(1)
    template = shell(cluster, "") | {"command": ["python", "-c", COUNTING]}
    template["env"] = template["env"][1:]
    plain = cluster.start_operator()
    old = Job(cluster, template, "old", maxTrials=1)
    wait_for(lambda: any("step" in trial for trial in old.trials()))
    assert plain.stop() == 0

    # The pods' address is now a standby's.
    port = plain.report_port
    arguments = [*arguments, f"--report-url=https://{LOOPBACK}:{port}"]
    leader = cluster.start_operator(args=arguments, kubeconfig=kubeconfig)
    standby = cluster.start_operator(args=[*arguments, f"--report-port={port}"], kubeconfig=kubeconfig)
    new = Job(cluster, template, "new", maxTrials=1)
    wait_for(lambda: any("step" in trial for trial in new.trials()))
    [old_pod], [new_pod] = old.pods(), new.pods()
    assert (url_of(old_pod), url_of(new_pod)) == (f"http://{LOOPBACK}:{port}", f"https://{LOOPBACK}:{port}")

    for each in (leader.report_port, port):

        def send(pod, context=None, each=each):
            return ask(each, "/v1/report", context, pods_token(cluster, pod), "POST")

        status, text = send(new_pod)
        assert status == 403 and "use https" in text
        # These get as far as their empty bodies.
        assert send(new_pod, trust_secret(cluster))[0] == send(old_pod)[0] == 400

    go(cluster)
    for job in (old, new):
        job.ended()
        [trial] = job.trials()
        assert (trial["attempt"], trial["reports"]) == (1, trial["metrics"]["total"])
    assert "Traceback" not in leader.log() + standby.log()


def test_the_metrics_need_tls_and_a_token_that_may_get_them(cluster, chart):
    kubeconfig, arguments = chart
    port = cluster.start_operator(args=[*arguments, "--metrics-auth"], kubeconfig=kubeconfig).metrics_port
    context = trust_secret(cluster)
    reader, user = (
        token_in(cluster.account_kubeconfig("trialyard-metrics")),
        token_in(cluster.user_kubeconfig()),
    )

    status, text = ask(port, "/metrics", context, reader)
    assert status == 200 and "trialyard_leader 1" in text
    assert [ask(port, "/metrics", context, token)[0] for token in (None, "made-up", user)] == [401, 401, 403]
    assert ask(port, "/metrics", None, reader)[0] == 403
    assert ask(port, "/readyz")[0] == 200


@pytest.mark.parametrize(
    ("address", "guarded"),
    [("127.0.0.1", False), ("::1", False), ("", True), ("0.0.0.0", True), ("::", True)],
)
def test_the_metrics_are_open_on_loopback_alone(monkeypatch, address, guarded):
    from trialyard.cli import operator
    from trialyard.controllers import handlers

    started = []

    async def start(options, _):
        started.append(options.metrics_auth)

    monkeypatch.setattr(handlers, "run_operator", start)
    monkeypatch.setattr(operator, "_set_up_logging", lambda *_: None)
    operator.command([f"--address={address}"], standalone_mode=False)
    assert started == [guarded]


@in_loop
async def test_replicas_agree_on_one_lasting_certificate_and_reach_no_other_secret(
    cluster, chart, monkeypatch
):
    name, host = "trialyard-tls", "trialyard.system.svc"
    cluster.apply({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "other"}})
    async with connect(chart[0]) as api:
        starts = (stored_certificate(api, name, host, make_certificate(host)) for _ in range(5))
        [certificate] = set(await asyncio.gather(*starts))
        for pem in (certificate.chain, certificate.authority):
            assert x509.load_pem_x509_certificate(pem).not_valid_after_utc > datetime.now(UTC) + timedelta(
                36500
            )

        for call in (
            api.get(SECRET, api.namespace, "other"),
            api.request("GET", SECRET.path(api.namespace)),
            api.create(SECRET, api.namespace, {"metadata": {"name": "third"}}),
        ):
            with pytest.raises(ApiError, match="forbidden"):
                await call
        with pytest.raises(NotInstalled, match=r"trialyard-tls .* for elsewhere; delete it"):
            await stored_certificate(api, name, "elsewhere", make_certificate("elsewhere"))

        monkeypatch.setattr(tls, "_SECRET_CHECK_SECONDS", 0.05)
        stored = cluster.get("Secret", name)["data"]
        cluster.delete("Secret", name)
        async with running(tls.TlsFromSecret(host, api, name, certificate).maintain()):
            assert (await asyncio.to_thread(wait_for, lambda: cluster.get("Secret", name)))["data"] == stored


def test_a_certificate_of_ones_own_is_served_and_renewed(cluster):
    authority, pair, bundle = trustme.CA(), cluster.dir / "pair.pem", cluster.dir / "ca.crt"

    def issue():
        issued = authority.issue_cert(LOOPBACK)
        issued.private_key_and_cert_chain_pem.write_to_path(cluster.dir / "next.pem")
        os.replace(cluster.dir / "next.pem", pair)
        return issued.cert_chain_pems[0].bytes().decode()

    issue()
    authority.cert_pem.write_to_path(bundle)
    cluster.add_nodes(1)
    operator = cluster.start_operator(args=[f"--tls-cert={pair}", f"--tls-key={pair}", f"--tls-ca={bundle}"])
    renewed = issue()
    wait_for(lambda: ssl.get_server_certificate((LOOPBACK, operator.report_port)) == renewed)
    pair.write_text(renewed + trustme.CA().private_key_pem.bytes().decode())
    wait_for(lambda: "the last good certificate stays" in operator.log())

    Job(cluster, sdk(cluster), maxTrials=1, maxSteps=2).ended()
