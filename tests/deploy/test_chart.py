import json
import shutil

import pytest
import yaml

from charts.generate import CHART, ROOT
from trialyard.api.config import Config, load_config

OPTIONS = ("networkPolicy", "serviceMonitor", "prometheusRule", "dashboards")
EVERYTHING = {option: {"enabled": True} for option in OPTIONS}


def of_kind(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind]


def operator_container(objects):
    [deployment] = of_kind(objects, "Deployment")
    return deployment["spec"]["template"]["spec"]["containers"][0]


def config_of(objects):
    [config_map] = of_kind(objects, "ConfigMap")
    return load_config(config_map["data"]["config.yaml"])


def test_helm_3_and_4_accept_the_chart_and_render_the_same(helm, helm3):
    rendered = []
    for version in (helm, helm3):
        lint = version.run("lint", "--strict", values=EVERYTHING)
        assert lint.returncode == 0, lint.stdout
        objects = version.render({**EVERYTHING, "crds": {"install": True}, "watchNamespaces": ["a", "b"]})
        rendered.append(objects)
    assert rendered[0] == rendered[1]
    assert not any("data" in secret for secret in of_kind(rendered[0], "Secret"))


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"serviceMonitor": {"enable": True}}, "enable"),
        ({"pools": [{"name": "default", "premption": True}]}, "premption"),
        ({"pools": [{"name": "default", "policy": "fair"}]}, "policy"),
        ({"pools": [{"name": "default", "queueTimeout": "soon"}]}, "queueTimeout"),
        ({"pools": [{"name": "default", "limits": {"team": {"gpus": 1}}}]}, "gpus"),
        ({"pools": [{"name": "default", "limits": {"team-*": {"gpu": 1}}}]}, "team-*"),
        (
            {"pools": [{"name": "a"}, {"name": "b"}, {"name": "a"}]},
            "pools[2].name: there are two pools named a",
        ),
        ({"sizes": {"small": {"cpus": 1}}}, "cpus"),
        ({"watchNamespaces": ["a\n--log-level=debug"]}, "watchNamespaces"),
    ],
)
def test_a_wrong_value_is_refused_by_name(helm, helm3, values, named):
    for version in (helm, helm3):
        done = version.run("template", "trialyard", values=values)
        assert done.returncode != 0
        assert named in done.stderr


def test_the_default_pools_are_the_operators_defaults(helm):
    assert config_of(helm.render()) == Config()


def test_the_example_pools_and_sizes_reach_the_operator(helm):
    values = yaml.safe_load((CHART / "examples/two-pools.yaml").read_text())
    values["sizes"] = {"half": {"cpu": "500m", "gpu": 0.5, "memory": 2_000_000_000}}
    config = config_of(helm.render(values))
    assert config == Config.model_validate(values)
    assert [pool.name for pool in config.pools if pool.preemption] == ["elastic"]


def test_changing_the_pools_restarts_nothing(helm):
    changed = helm.render({"pools": [{"name": "other"}]})
    assert of_kind(changed, "Deployment") == of_kind(helm.render(), "Deployment")


def test_the_operator_takes_the_charts_arguments(helm):
    from trialyard.cli.operator import command

    values = {**EVERYTHING, "watchNamespaces": ["a", "b"], "placeholders": {"image": "pause:3"}}
    arguments = operator_container(helm.render(values))["args"]
    _, unknown, _ = command.make_parser(command.context_class(command)).parse_args(list(arguments))
    assert not unknown
    assert {"--namespace=a", "--namespace=b", "--pause-image=pause:3"} <= set(arguments)


@pytest.mark.parametrize(
    ("tls", "scheme", "argument", "secret"),
    [
        ({}, "https", "--tls-secret=trialyard-tls", "trialyard-tls"),
        ({"secretName": "mine"}, "https", "--tls-cert=/etc/trialyard/tls/tls.crt", "mine"),
        ({"enabled": False}, "http", None, None),
    ],
)
def test_the_operator_its_role_and_the_service_monitor_agree_on_tls(helm, tls, scheme, argument, secret):
    objects = helm.render({"tls": tls, "serviceMonitor": {"enabled": True}})
    arguments = operator_container(objects)["args"]
    [endpoint] = of_kind(objects, "ServiceMonitor")[0]["spec"]["endpoints"]
    assert f"--report-url={scheme}://trialyard.$(POD_NAMESPACE).svc:8080" in arguments
    assert next((each for each in arguments if each.startswith("--tls")), None) == argument
    assert endpoint.get("scheme", "http") == scheme
    assert endpoint.get("tlsConfig") == (
        secret and {"serverName": "trialyard.system.svc", "ca": {"secret": {"name": secret, "key": "ca.crt"}}}
    )
    rules = [
        rule for obj in objects for rule in obj.get("rules", ()) if "secrets" in rule.get("resources", ())
    ]
    assert [rule["resourceNames"] for rule in rules] == ([] if tls else [["trialyard-tls"]])


def test_it_can_be_another_charts_dependency(helm, tmp_path):
    shutil.copytree(CHART, tmp_path / "charts/trialyard")
    dependency = {"name": "trialyard", "version": "*", "condition": "trialyard.enabled"}
    parent = {"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]}
    (tmp_path / "Chart.yaml").write_text(json.dumps(parent))
    values = {"trialyard": {"enabled": True, "fullnameOverride": "tuner", "nameOverride": "tuning"}}
    done = helm.run("template", "platform", values=values, chart=tmp_path)
    assert done.returncode == 0, done.stderr
    [service] = of_kind(filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader)), "Service")
    assert (service["metadata"]["name"], service["spec"]["selector"]["app.kubernetes.io/name"]) == (
        "tuner",
        "tuning",
    )


def test_the_crds_are_those_in_crds_and_outlive_the_release(helm):
    rendered = of_kind(helm.render({"crds": {"install": True}}), "CustomResourceDefinition")
    sources = [yaml.load(path.read_text(), yaml.CSafeLoader) for path in sorted(ROOT.glob("crds/*.yaml"))]
    assert len(rendered) == 2
    assert [crd["spec"] for crd in rendered] == [crd["spec"] for crd in sources]
    assert {crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in rendered} == {"keep"}


def test_monitoring_objects_carry_the_alerts_and_dashboards_unchanged(helm):
    objects = helm.render(EVERYTHING)
    [rule], [monitor] = of_kind(objects, "PrometheusRule"), of_kind(objects, "ServiceMonitor")
    assert rule["spec"] == yaml.safe_load((ROOT / "monitoring/alerts.yaml").read_text())
    assert monitor["spec"]["endpoints"][0]["honorLabels"]
    shipped = [
        json.loads(text)
        for config_map in of_kind(objects, "ConfigMap")
        if "grafana_dashboard" in config_map["metadata"]["labels"]
        for text in config_map["data"].values()
    ]
    assert shipped == [json.loads(path.read_text()) for path in sorted(ROOT.glob("monitoring/dashboards/*"))]


def test_the_api_server_accepts_every_option_under_the_restricted_profile(helm, cluster):
    cluster.kubectl("label", "namespace", cluster.namespace, "pod-security.kubernetes.io/warn=restricted")
    values = {
        **EVERYTHING,
        "watchNamespaces": [cluster.namespace],
        "networkPolicy": {"enabled": True, "metricsFrom": [{"namespaceSelector": {}}]},
        "imagePullSecrets": [{"name": "pull"}],
        "tolerations": [{"operator": "Exists"}],
        "nodeSelector": {"system": "true"},
        "podLabels": {"team": "7"},
    }
    objects = helm.render(
        values, namespace=cluster.namespace, release="a-release-name-of-53-characters".ljust(53, "x")
    )
    built_in = [obj for obj in objects if not obj["apiVersion"].startswith("monitoring.coreos.com")]
    options = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    done = cluster.kubectl("create", *options, "--filename=-", input=yaml.safe_dump_all(built_in))
    assert done.stdout.count("created") == len(built_in)
