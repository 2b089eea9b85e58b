import json
from pathlib import Path

import jsonschema
import pytest

from tests.api.manifests import group, job
from trialyard.generate.__main__ import generated_files
from trialyard.generate.crds import crds
from trialyard.generate.editor_schema import editor_schema

ROOT = Path(__file__).parents[2]


def test_generated_files_match_the_models():
    stale = [
        str(path) for path, text in generated_files(ROOT).items() if (ROOT / path).read_text("utf-8") != text
    ]

    assert not stale, "run `python -m trialyard.generate`"


def undescribed(node, path):
    for name, child in node.get("properties", {}).items():
        if not child.get("description"):
            yield f"{path}.{name}"
        yield from undescribed(child, f"{path}.{name}")
    if "items" in node:
        yield from undescribed(node["items"], path)


@pytest.mark.parametrize("crd", crds(), ids=lambda crd: crd["spec"]["names"]["kind"])
def test_every_field_has_a_description_and_kubectl_apply_can_hold_the_crd(crd):
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]

    assert [*undescribed(fields["spec"], "spec"), *undescribed(fields["status"], "status")] == []
    assert len(json.dumps(crd)) < 256 * 1024


def test_the_editor_schema_marks_mistakes_and_leaves_other_kinds_alone():
    jsonschema.Draft7Validator.check_schema(editor_schema())
    accepts = jsonschema.Draft7Validator(editor_schema()).is_valid

    assert accepts(job())
    assert accepts({"apiVersion": "v1", "kind": "ConfigMap", "data": {}})
    assert not accepts(job("maxTrails: 4"))
    assert not accepts(job("timeout: soon"))
    assert not accepts(group("bundles: [{memory: 4GB}]"))
