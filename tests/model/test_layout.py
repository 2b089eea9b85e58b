"""What the architecture promises of the source."""

import ast
import re
from pathlib import Path

import trialyard
from trialyard.api import status
from trialyard.api.base import StatusModel
from trialyard.model.events import TrialEvent
from trialyard.model.table import TABLE

SOURCE = Path(trialyard.__file__).parent
MODELS = [each for each in vars(status).values() if isinstance(each, type) and issubclass(each, StatusModel)]
FIELDS = {"status"} | {name for model in MODELS for name in model.model_fields}
MUTATORS = {"append", "extend", "insert", "pop", "remove", "clear", "update", "setdefault", "sort"}
# Where trials are live objects. Elsewhere a status is a copy that was read back.
OPERATOR = ("checkpoints", "controllers", "kube", "manifests", "tuning")
# Fields of other classes that share a name with one of a status.
OTHERS = re.compile(
    r"self\.\w+|(pod|storage)\.trials|trial\.rungs|(job|workload)\.memory|cleanup\.running|event\.log_tail"
)


def changed_fields(source):
    for node in ast.walk(ast.parse(source)):
        target = node if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) else None
        if isinstance(node, ast.Call) and getattr(node.func, "attr", None) in MUTATORS:
            target = node.func.value
        while isinstance(target, ast.Subscript):
            target = target.value
        if isinstance(target, ast.Attribute) and target.attr in FIELDS:
            yield ast.unparse(target)


def test_only_the_model_changes_a_status():
    sample = "s.phase = 1; t.status.history.append(2); del s.metrics[3]; s.other = 4"
    assert set(changed_fields(sample)) == {"s.phase", "t.status.history", "s.metrics"}
    found = {
        (str(path.relative_to(SOURCE)), field)
        for package in OPERATOR
        for path in (SOURCE / package).rglob("*.py")
        for field in changed_fields(path.read_text())
        if not OTHERS.fullmatch(field)
    }
    assert not found


def test_no_controller_knows_a_tuning_rule():
    by_rule = re.compile(r"pbt|donor|exploit|\basha\b|population|barrier|lineage|\brungs?\b", re.IGNORECASE)
    assert [
        path.name for path in (SOURCE / "controllers").rglob("*.py") if by_rule.search(path.read_text())
    ] == []


def test_every_event_of_a_trial_has_a_row():
    def family(event):
        return {member for child in event.__subclasses__() for member in (child, *family(child))}

    assert family(TrialEvent) == set(TABLE)
