"""`validate` and the real API server take and refuse the same manifests."""

import copy
import os
import random

import jsonschema
import pytest

from tests.api.manifests import group, job, problems_of
from trialyard.api.schema import schema_of
from trialyard.generate.crds import KINDS
from trialyard.generate.editor_schema import editor_schema

EXAMPLES = int(os.environ.get("AGREEMENT_EXAMPLES", "600"))

TEMPLATE = """{
  command: [train], env: [{name: A, value: a}], storage: {claimName: shared}, timeout: 1h,
  bundles: [{name: a, cpu: 1, gpu: 0.5}, {count: 4, minCount: 2, resources: {example.com/a: 1}},
    {gpuTotal: 4}],
  podTemplate: {metadata: {labels: {a: b}}, spec: {priority: 1}}
}"""
SPACE = """[
  {name: a, type: float, min: 0.5, max: 2, step: 0.5},
  {name: b, type: choice, values: [a, 1, true]},
  {name: c, type: int, min: 1, max: 300, when: {parameter: b, values: [a]}},
  {name: d, type: int, min: 1, max: 300}
]"""
STARTS = [
    job(
        "{parameters: [{name: a, type: float, min: 0.5, max: 2, normal: {mean: 1, stddev: 1}}],"
        " search: {algorithm: auto}, maxTrials: null, timeout: 1h}"
    ),
    group(TEMPLATE),
    job(f"{{parameters: {SPACE}, search: {{algorithm: grid}}, maxTrials: null}}"),
    job(
        f"{{parameters: {SPACE}, scheduler: {{asha: {{}}}}, maxSteps: 9, search: {{startWith: [{{a: 1}}]}}}}"
    ),
    job(f"{{trialTemplate: {TEMPLATE}, scheduler: {{pbt: {{}}}}, maxSteps: 9}}"),
]

NUMBERS = [0, 1, 2, 3, -1, 0.5, 1.5, 1e-9, 300, 20_000, 2**53, 1e19, 1e300]
WORDS = [
    *("", " ", "a", "b", "c", "A", "a.b", "a-", "a b", "a=b", "a\n", "é", "1", "-1", "0", "/", "/a", "/a:b"),
    *(
        "bundle-1",
        "bundle-2",
        "bundle-01",
        "500m",
        "1Gi",
        "1e3",
        "1.Ki",
        "1gb",
        "0s",
        "90s",
        "1.5h",
        "1h1",
        "7d",
    ),
    *("example.com/a", "example.com/", "a/b/c", "x.kubernetes.io/a", "trialyard.dev/job", "nodeName"),
    *("(?P<value>.)", "(?<value>.)", "(?P<value>", r"(?P<value>.)\1"),
]
ANYTHING = [None, True, False, [], {}, [None], [1], {"a": 1}, *NUMBERS, *WORDS]


def value_for(schema, rng):
    """Mostly of the right type and near a bound, so that the rules decide."""
    kind = schema.get("type")
    kind = rng.choice(kind) if isinstance(kind, list) else kind
    if kind is None or rng.random() < 0.15:
        return copy.deepcopy(rng.choice(ANYTHING))
    if "enum" in schema:
        return rng.choice(schema["enum"])
    if kind == "array":
        return [value_for(schema.get("items", {}), rng) for _ in range(rng.randrange(3))]
    if kind == "object":
        return {name: value_for(schema["properties"][name], rng) for name in schema.get("required", ())}
    if kind == "string":
        return (
            "a" * (schema.get("maxLength", 9) + rng.randrange(2)) if rng.random() < 0.1 else rng.choice(WORDS)
        )
    if kind == "boolean":
        return rng.random() < 0.5
    bounds = [schema[key] for key in ("minimum", "exclusiveMinimum", "maximum") if key in schema]
    return rng.choice(NUMBERS + [bound + offset for bound in bounds for offset in (-1, 0, 1)])


def places(value, schema):
    """Every (container, key, schema) at which the manifest has a value, or could have one."""
    if isinstance(value, list) and "items" in schema:
        children = dict.fromkeys(range(len(value)), schema["items"])
    elif isinstance(value, dict):
        others = schema.get("additionalProperties")
        children = {None: others if isinstance(others, dict) else {}, **schema.get("properties", {})}
    else:
        return
    for key, child in children.items():
        yield value, key, child
        if isinstance(value, list) or key in value:
            yield from places(value[key], child)


SPECS = {kind: schema_of(model)["properties"]["spec"] for kind, model in KINDS.items()}
METADATA = {
    "properties": {
        "name": {"type": "string", "maxLength": 63},
        **{
            key: {"type": "object", "additionalProperties": {"type": "string"}}
            for key in ("labels", "annotations")
        },
    }
}


def changed(start, rng):
    manifest = copy.deepcopy(start) | {"metadata": {"name": "a", "labels": {}, "annotations": {}}}
    for _ in range(rng.choice((1, 1, 2, 3))):
        found = [*places(manifest["spec"], SPECS[manifest["kind"]]), *places(manifest["metadata"], METADATA)]
        container, key, schema = rng.choice(found)
        key = rng.choice(WORDS) if key is None else key
        if rng.random() < 0.15 and (isinstance(container, list) or key in container):
            del container[key]
        else:
            container[key] = value_for(schema, rng)
    return manifest


@pytest.mark.parametrize("seed", range(len(STARTS)))
def test_validate_agrees_with_the_api_server(dry_run, seed):
    rng = random.Random(seed)
    editor = jsonschema.Draft7Validator(editor_schema())
    taken = 0
    for _ in range(EXAMPLES):
        manifest = changed(STARTS[seed], rng)

        answer = dry_run(manifest)
        found = problems_of(manifest)

        refused = isinstance(answer, str)
        assert any(problem.refused_on_apply for problem in found) == refused, (answer, found, manifest)
        if not refused:
            taken += 1
            assert {str(problem) for problem in problems_of(answer)} == {str(problem) for problem in found}
            editor.validate(answer)
    assert 0.15 < taken / EXAMPLES < 0.85, "the generator should make both good and bad manifests"
