"""The example components and what the scheduler makes of an app. Runs in the torch environment."""

import tempfile
from pathlib import Path

import torch
from torchx import specs
from torchx.components import dist, utils
from torchx.components.component_test_base import ComponentTestCase
from torchx.schedulers import DEFAULT_SCHEDULER_MODULES, get_scheduler_factories

from examples.torchx import components
from trialyard_sdk import TrialError
from trialyard_sdk._numbers import plain_metrics
from trialyard_sdk.torchx.scheduler import create_scheduler

SEARCH = Path(components.__file__).with_name("search.yaml")


def manifest(app, **cfg):
    return create_scheduler("test").submit_dryrun(app, cfg).request


def role(name="worker", **fields):
    return specs.Role(name, "image", **{"entrypoint": "run", "resource": specs.Resource(1, 0, 64), **fields})


def spec(*roles, **cfg):
    return manifest(specs.AppDef("app", list(roles)), **cfg)["spec"]


def file_with(text):
    file = tempfile.NamedTemporaryFile("w", suffix=".yaml")  # noqa: SIM115
    file.write(text)
    file.flush()
    return file


class Components(ComponentTestCase):
    def test_each_is_valid(self):
        for name in ("digits", "metrics", "ddp_with_metrics"):
            with self.subTest(name):
                self.validate(components, name)

    def test_metrics_is_a_service_beside_the_trainers(self):
        trainers, metrics = manifest(components.ddp_with_metrics(j="2:3x1", h="gpu.small"))["spec"]["bundles"]
        sizes = [trainers[field] for field in ("count", "minCount", "cpu", "gpu", "memory")]
        self.assertEqual(sizes, [3, 2, 8, 1, "32768Mi"])
        self.assertNotIn("service", trainers)
        self.assertIs(metrics["service"], True)

    def test_a_component_becomes_the_trial_of_a_job(self):
        job = manifest(components.digits(lr="${params.lr}"), manifest=str(SEARCH), storage="shared")
        self.assertEqual((job["kind"], job["spec"]["parameters"][0]["min"]), ("TuningJob", 0.0001))
        self.assertIn("--lr=${params.lr}", job["spec"]["trialTemplate"]["bundles"][0]["args"])
        self.assertEqual(job["spec"]["trialTemplate"]["storage"], {"claimName": "shared"})


class Manifests(ComponentTestCase):
    def test_torchx_keeps_its_own_schedulers(self):
        self.assertEqual(set(get_scheduler_factories()), {"trialyard", *DEFAULT_SCHEDULER_MODULES})

    def test_the_image_and_the_names(self):
        app = utils.echo(image="example.com/a/B:1@sha256:00")
        app.name, app.roles[0].name = "My_App." + "x" * 80, "My_Role"
        group = manifest(app)
        self.assertRegex(group["metadata"]["name"], r"^my-app-x{29}-[0-9a-f]{8}$")
        [bundle] = group["spec"]["bundles"]
        self.assertEqual((bundle["name"], bundle["image"]), ("my-role", "example.com/a/B:1@sha256:00"))

    def test_retries_mounts_devices_and_instance_type(self):
        resource = specs.Resource(
            1, 0, 64, {"node.kubernetes.io/instance-type": "big"}, {"example.com/efa": 2}
        )
        mounts = [specs.VolumeMount("data", "/data", read_only=True), specs.BindMount("/host", "/bound")]
        group = spec(role(max_retries=2, resource=resource, mounts=mounts), service_account="trainer")
        self.assertEqual((group["retries"], group["bundles"][0]["resources"]), (2, {"example.com/efa": 2}))
        self.assertEqual(
            group["podTemplate"]["spec"],
            {
                "serviceAccountName": "trainer",
                "nodeSelector": {"node.kubernetes.io/instance-type": "big"},
                "volumes": [
                    {"name": "torchx-0", "persistentVolumeClaim": {"claimName": "data"}},
                    {"name": "torchx-1", "hostPath": {"path": "/host"}},
                ],
                "containers": [
                    {
                        "name": "trial",
                        "volumeMounts": [
                            {"name": "torchx-0", "mountPath": "/data", "readOnly": True},
                            {"name": "torchx-1", "mountPath": "/bound", "readOnly": False},
                        ],
                    }
                ],
            },
        )

    def test_a_manifests_own_pod_template_is_kept(self):
        base = "{kind: TrialGroup, spec: {podTemplate: {spec: {containers: [{name: trial, tty: true}]}}}}"
        with file_with(base) as file:
            group = spec(role(port_map={"web": 80}), manifest=file.name)
        [container] = group["podTemplate"]["spec"]["containers"]
        self.assertEqual(container, {"name": "trial", "tty": True, "ports": [{"containerPort": 80}]})

    def test_what_cannot_be_honoured_is_an_error(self):
        cases = {
            "base_image": [role(base_image="base")],
            "HOT_SPARE": [role(retry_policy=specs.RetryPolicy.HOT_SPARE)],
            "REPLICA": [role(retry_policy=specs.RetryPolicy.REPLICA, max_retries=1, num_replicas=2)],
            "capabilities": [role(resource=specs.Resource(1, 0, 64, {"nvlink": True}))],
            "DeviceMount": [role(mounts=[specs.DeviceMount("/dev/a", "/dev/a")])],
            "trialyard.servise": [role(metadata={"trialyard.servise": True})],
            "never end": [role(metadata={"trialyard.service": True})],
            "differ in mounts": [role(mounts=[specs.BindMount("/a", "/a")]), role("other")],
            "differ in max_retries": [role(max_retries=1), role("other")],
        }
        for message, roles in cases.items():
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                spec(*roles)

    def test_a_bad_manifest_is_an_error(self):
        job = "{kind: TuningJob, spec: {parameters: [{name: p, %s}]}}"
        cases = {
            "must hold one TuningJob or TrialGroup": "kind: Pod",
            "sets image, which the component provides": "{kind: TrialGroup, spec: {image: a}}",
            "is conditional": job % "when: {parameter: q}",
            "a value with a quote": job % 'values: ["it\'s"]',
        }
        for message, text in cases.items():
            with self.subTest(message), file_with(text) as file, self.assertRaisesRegex(ValueError, message):
                manifest(dist.ddp("--p=${params.p}", m="train"), manifest=file.name)


class Tensors(ComponentTestCase):
    def test_a_scalar_is_a_number_and_a_vector_is_not(self):
        loss = torch.tensor(0.25, requires_grad=True) * 2
        self.assertEqual(plain_metrics({"loss": loss, "n": torch.tensor([3])}), {"loss": 0.5, "n": 3})
        with self.assertRaisesRegex(TrialError, "metric 'loss' must be one number"):
            plain_metrics({"loss": torch.zeros(2)})
