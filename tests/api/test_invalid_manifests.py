"""Each bad manifest is refused by the real API server and by `validate`, with its field and its cause."""

import pytest
from pydantic import ValidationError

from tests.api.manifests import group, job, problems_of
from trialyard.api.problems import explain
from trialyard.api.tuningjob import TuningJobSpec

STORAGE = "trialTemplate: {storage: {claimName: shared}}"
CHOICE = "{name: opt, type: choice, values: [sgd, adam]}"


def parameters(text, rest=""):
    return job(f"{{parameters: [{text}], {rest}}}")


def bundles(text):
    return group(f"bundles: [{text}]")


def conditional(name, parent, values="[1]"):
    return f"{{name: {name}, type: int, min: 1, max: 2, when: {{parameter: {parent}, values: {values}}}}}"


def many(count, longest=False):
    width = 63 if longest else 1
    return [{"name": f"{i:0{width}}", "type": "int", "min": 1, "max": 2} for i in range(count)]


# The manifest, the field, and the cause; two causes where the API server's words differ from validate's.
BAD = [
    (job(name="a" * 64), "metadata.name", "63"),
    (group(name="a" * 64), "metadata.name", "63"),
    (job(name="My_Job"), "metadata.name", "lower"),
    (job("maxTrails: 4"), "spec.maxTrails", "unknown field"),
    (job("max_steps: 4"), "spec.max_steps", "unknown field"),
    (job("objective: {mode: MAX}"), "spec.objective.mode", '"MAX"'),
    (job("objective: {metric: null}"), "spec.objective.metric", "equired"),
    (job("objective: {pattern: '(?P<value>.)(?=x)'}"), "spec.objective", "RE2"),
    (job("objective: {pattern: 'loss=(.*)'}"), "spec.objective.pattern", "group named value"),
    (job("maxTrials: '4'"), "spec.maxTrials", ("integer", "leave out the quotes")),
    (job("maxTrials: null"), "spec.maxTrials", "except with grid"),
    (job("{search: {algorithm: auto}, maxTrials: null}"), "spec.search.algorithm", "needs a budget"),
    (job("{search: {algorithm: auto}, scheduler: {median: {}}}"), "spec.scheduler", "remove it"),
    (
        job("parameters: [{name: a, type: int, min: 1, max: 5, normal: {mean: 5.5, stddev: 1}}]"),
        "spec.parameters[0].normal.mean",
        "between min and max",
    ),
    (
        job("parameters: [{name: a, type: choice, values: [1], normal: {mean: 1, stddev: 1}}]"),
        "spec.parameters[0].normal",
        "float or int",
    ),
    (job("{maxSteps: 9, maxTotalSteps: 8}"), "spec.maxTotalSteps", "at least maxSteps"),
    (job("objective: {constraints: [{metric: ms}]}"), "spec.objective.constraints[0]", "needs a bound"),
    (
        job("objective: {constraints: [{metric: ms, min: 2, max: 1.5}]}"),
        "spec.objective.constraints[0].min",
        "above max",
    ),
    (
        job("objective: {others: [{metric: accuracy, mode: min}]}"),
        "spec.objective.others",
        "each metric once",
    ),
    (
        job("{confirm: {}, maxSteps: 9, scheduler: {pbt: {}}, trialTemplate: {storage: {claimName: c}}}"),
        "spec.confirm",
        "cannot be used with pbt",
    ),
    (job("maxTrials: 0"), "spec.maxTrials", "1"),
    (job("maxTrials: 20001"), "spec.maxTrials", "20000"),
    (job("timeout: 90"), "spec.timeout", ("string", "such as 90s")),
    (job("timeout: 2 hours"), "spec.timeout", "such as 90s"),
    (job("timeout: 0s"), "spec.timeout", "longer than 0s"),
    (job("placement: {strategy: StrictPack}"), "spec.placement.strategy", "StrictSpread"),
    (job("search: {algorithm: tpe}"), "spec.parallelism", "required with tpe"),
    (job("search: {algorithm: grid}"), "spec.parameters", "step for the float parameter lr"),
    (job("scheduler: {asha: {}}"), "spec.maxSteps", "required"),
    (job(f"{{scheduler: {{pbt: {{}}}}, {STORAGE}}}"), "spec.maxSteps", "required"),
    (job("{scheduler: {pbt: {}}, maxSteps: 9}"), "spec.trialTemplate.storage", "required"),
    (job("{scheduler: {asha: {promotion: true}}, maxSteps: 9}"), "spec.trialTemplate.storage", "required"),
    (job("{scheduler: {asha: {}, median: {}}, maxSteps: 9}"), "spec.scheduler", "at most one"),
    (job("{scheduler: {asha: {reductionFactor: 1}}, maxSteps: 9}"), "asha.reductionFactor", "2"),
    (job(f"{{scheduler: {{pbt: {{quantile: 0.6}}}}, maxSteps: 9, {STORAGE}}}"), "pbt.quantile", "0.5"),
    (job("trialTemplate: {params: {a: 1}}"), "spec.trialTemplate.params", "unknown field"),
    (job("trialTemplate: {bundles: [{gpu: 1.5}]}"), "spec.trialTemplate.bundles[0].gpu", "whole"),
    (job({"parameters": many(257)}), "spec.parameters", "256"),
    (job({"parameters": [{"name": "a", "type": "choice", "values": [*range(1001)]}]}), "[0].values", "1000"),
    (
        job({"parameters": many(15), "maxTrials": None, "search": {"algorithm": "grid"}}),
        "parameters",
        "20000",
    ),
    (
        parameters("{name: a, type: int, min: 0, max: 20000}", "maxTrials: null, search: {algorithm: grid}"),
        "spec.parameters",
        "20000",
    ),
    (parameters(""), "spec.parameters", ("at least 1", "empty")),
    (parameters("{name: a, type: float, min: 2, max: 1}"), "spec.parameters[0].min", "above max"),
    (parameters("{name: a, type: float, min: 0, max: 1, log: true}"), "[0].min", "above 0 in a log range"),
    (parameters("{name: a, type: float, min: '1e-4', max: 1}"), "spec.parameters[0].min", "number"),
    (parameters("{name: a, type: float, min: 0}"), "spec.parameters[0]", "needs min and max"),
    (parameters("{name: a, type: float, min: 0, max: 1, step: 0}"), "spec.parameters[0].step", "0"),
    (parameters("{name: a, type: int, min: 0.5, max: 3}"), "spec.parameters[0].min", "whole"),
    (parameters("{name: a, type: int, min: 0, max: 3, values: [1]}"), "[0]", "no other type"),
    (parameters("{name: n, type: int, min: 0, max: 3}"), "spec.parameters[0].name", "string"),
    (parameters("{name: a b, type: int, min: 0, max: 3}"), "spec.parameters[0].name", "letters"),
    (parameters("{name: a, type: choice}"), "spec.parameters[0]", "needs values"),
    (parameters("{name: a, type: choice, values: [1], log: true}"), "[0]", "takes no min"),
    (parameters("{name: a, type: choice, values: []}"), "[0].values", ("at least 1", "empty")),
    (parameters(f"{CHOICE}, {CHOICE}"), "spec.parameters", "opt is used twice"),
    (parameters(conditional("a", "nobody")), "spec.parameters", "names nobody"),
    (parameters(conditional("a", "a")), "spec.parameters", "a has a when itself"),
    (parameters(f"{conditional('a', 'b')}, {conditional('b', 'a')}"), "parameters", "b has a when itself"),
    (
        parameters(f"{{name: f, type: float, min: 0, max: 1}}, {conditional('a', 'f')}"),
        "parameters",
        "names f",
    ),
    (group("image: null"), "spec.image", "required"),
    (group("command: python train.py"), "spec.command", ("array", "list")),
    (group("args: [--epochs, 3]"), "spec.args[1]", "string"),
    (group("env: [{name: A, value: a, valueFrom: {}}]"), "spec.env[0].valueFrom", "together with value"),
    (group("strategy: strict-pack"), "spec.strategy", "StrictPack"),
    (group("storage: {claimName: a, mountPath: data}"), "storage.mountPath", ("match", "absolute")),
    (group("podTemplate: {spec: {nodeName: a}}"), "spec.podTemplate.spec.nodeName", "bypasses"),
    (group("podTemplate: {metadata: {labels: {trialyard.dev/job: a}}}"), "metadata.labels", "belong to"),
    (group("podTemplate: {volumes: []}"), "spec.podTemplate", "go under spec"),
    (bundles(""), "spec.bundles", ("at least 1", "empty")),
    (bundles("{}"), "spec.bundles[0]", "empty"),
    (bundles("{count: 2, gpu: 0, resources: {example.com/a: 0}}"), "spec.bundles[0]", "empty"),
    (bundles("{gpu: 1.5}"), "spec.bundles[0].gpu", "whole number"),
    (bundles("{cpu: 1, gpu: -1}"), "spec.bundles[0].gpu", "0"),
    (bundles("{cpu: -1}"), "spec.bundles[0].cpu", ("greater than or equal to 0", "negative")),
    (bundles("{cpu: -500m}"), "spec.bundles[0].cpu", ("match", "negative")),
    (bundles("{cpu: true}"), "spec.bundles[0].cpu", ("must not", "quantity")),
    (bundles("{memory: 4GB}"), "spec.bundles[0].memory", ("match", "4Gi")),
    (bundles("{memory: 512m}"), "spec.bundles[0].memory", ("match", "512Mi")),
    (bundles("{resources: {custom_resource: 1}}"), "[0].resources", "example.com/custom_resource"),
    (bundles("{resources: {kubernetes.io/a: 1}}"), "[0].resources", "not the name of an extended"),
    (bundles("{resources: {example.com/a: 0.5}}"), "example.com/a", ("integer", "whole number")),
    (bundles("{cpu: 1, resources: {example.com/a: -1}}"), "example.com/a", "0"),
    (bundles("{cpu: 1, count: 2, minCount: 3}"), "spec.bundles[0].minCount", "above count"),
    (bundles("{gpu: 1, resources: {nvidia.com/gpu: 2}}"), "spec.bundles[0].resources", "keep one"),
    (bundles("{gpuTotal: 4, resources: {nvidia.com/gpu: 2}}"), "spec.bundles[0].resources", "keep one"),
    (bundles("{gpu: 1, gpuTotal: 8}"), "spec.bundles[0].gpuTotal", "together with gpu"),
    (bundles("{cpu: 1, service: true}"), "spec.bundles", "must not be a service"),
    (bundles("{name: a, cpu: 1}, {name: a, cpu: 1}"), "spec.bundles", "a is used twice"),
    (bundles("{name: bundle-1, cpu: 1}, {cpu: 1}"), "spec.bundles", "bundle-1 is taken"),
    (bundles("{cpu: 1, count: 1000}, {cpu: 1, count: 25}"), "spec.bundles", "1024 pods"),
    (bundles("{cpu: 1}, " * 33), "spec.bundles", "32"),
]


@pytest.mark.parametrize(("manifest", "field", "cause"), BAD, ids=[field for _, field, _ in BAD])
def test_a_bad_manifest_is_refused_with_field_and_cause(dry_run, manifest, field, cause):
    from_server, from_validate = (cause, cause) if isinstance(cause, str) else cause

    refusal = dry_run(manifest)
    (problem,) = problems_of(manifest)

    assert isinstance(refusal, str), "the API server took it"
    assert field in refusal
    assert from_server in refusal
    assert field in problem.field
    assert from_validate in problem.message
    assert problem.refused_on_apply


def chain(count):
    """The most work for the rules: the longest names, each parameter conditional on the one before."""
    first, *rest = listed = many(count, longest=True)
    when = [{"parameter": parent["name"], "values": [1]} for parent in listed]
    return [first, *(parameter | {"when": w} for parameter, w in zip(rest, when, strict=False))]


GOOD = {
    "longest name, with dots": job(name="a.b" * 21),
    "most trials": job("maxTrials: 20000"),
    "most parameters": job({"parameters": chain(256)}),
    "most values": job({"parameters": [{"name": "a", "type": "choice", "values": [*range(1000)]}]}),
    "largest grid": parameters(
        "{name: a, type: int, min: 1, max: 200}, {name: b, type: float, min: 0.5, max: 50, step: 0.5}",
        "maxTrials: null, search: {algorithm: grid}",
    ),
    "part of a huge grid": job({"parameters": many(40), "search": {"algorithm": "grid"}}),
    "mixed values": parameters("{name: model.act, type: choice, values: [relu, 1, 0.5, true, '']}"),
    "lists, maps and null": parameters(
        "{name: a, type: choice, values: [[64, [1, null]], {b: null}, null]}",
        "search: {startWith: [{a: null}], exclude: [{a: {b: null}}]}",
    ),
    "a condition before its parameter": parameters(f"{conditional('a', 'opt', '[sgd]')}, {CHOICE}"),
    "one value": parameters("{name: a, type: float, min: 1, max: 1}"),
    "Ray's spelling": job("{placement: {strategy: STRICT_SPREAD}, trialTemplate: {strategy: STRICT_PACK}}"),
    "null for a default": job("{search: null, scheduler: {asha: null}, parallelism: null}"),
    "most pods": bundles("{cpu: 1, count: 32}, " * 32),
    "every way to write cpu": bundles("{cpu: 2}, {cpu: 0.5}, {cpu: 500m}, {cpu: '2'}, {cpu: 0, gpu: 0.25}"),
    "an image on every bundle": group("{image: null, bundles: [{size: gpu.small, image: a}]}"),
    "a typo that the pod will show": group("podTemplate: {spec: {tolerashuns: []}}"),
}


@pytest.mark.parametrize("manifest", GOOD.values(), ids=GOOD)
def test_a_manifest_at_the_edge_is_taken_and_opens_as_stored(dry_run, manifest):
    stored = dry_run(manifest)

    assert isinstance(stored, dict), stored
    assert problems_of(manifest) == problems_of(stored) == []
    assert stored["spec"].get("podTemplate") == manifest["spec"].get("podTemplate")


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (
            parameters(f"{CHOICE}, {conditional('a', 'opt', '[sdg]')}"),
            'spec.parameters[1].when.values[0]: "sdg" is not one of the values of opt; did you mean sgd?',
        ),
        (
            job("search: {startWith: [{LR: 0.01}]}"),
            "spec.search.startWith[0].LR: no parameter has this name; did you mean lr?",
        ),
        (
            job("search: {startWith: [{lr: 3}]}"),
            "spec.search.startWith[0].lr: 3 is not among the floats from 0.0001 to 0.1 that lr takes",
        ),
    ],
)
def test_the_model_refuses_what_the_api_server_cannot_see(dry_run, manifest, message):
    stored = dry_run(manifest)

    with pytest.raises(ValidationError) as refusal:
        TuningJobSpec.model_validate(stored["spec"])

    assert explain(refusal.value, TuningJobSpec, ("spec",)) == message
    assert [(str(problem), problem.refused_on_apply) for problem in problems_of(manifest)] == [
        (message, False)
    ]
