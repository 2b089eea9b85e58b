"""The table of a trial's life, as Markdown."""

from trialyard.model.changes import Store
from trialyard.model.table import TABLE
from trialyard.model.trial import ACTIVE, ENDED, HOLDING, LIVE, Stage

_GROUPS = {"any": tuple(Stage), "live": LIVE, "holding": HOLDING, "active": ACTIVE, "ended": ENDED}
_STORED = {Store.FIRST: "first", Store.SOON: "soon", Store.IMPLIED: "implied", Store.NO_WRITE: ""}


def trial_life() -> str:
    lines = ["| event | means | in | can lead to | stored |", "| --- | --- | --- | --- | --- |"]
    for event, row in TABLE.items():
        cells = (
            f"`{event.__name__}`",
            event.__doc__,
            _stages(row.before),
            _stages(row.after),
            _STORED[row.store],
        )
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines) + "\n"


def _stages(stages: tuple[Stage, ...]) -> str:
    left, groups = set(stages), []
    for name, members in _GROUPS.items():
        if left.issuperset(members):
            left -= set(members)
            groups.append(f"*{name}*")
    return ", ".join([*(stage.value for stage in Stage if stage in left), *groups])
