"""A wait as `why` and `plan` show it: the reason, the message, and the nodes."""

from collections.abc import Sequence

from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.cli.console import show, table

_UNAVAILABLE = (
    "The API server, an admission webhook or the pool's configuration is failing. The operator keeps trying, "
    "and no trial fails or spends a retry for it. If this lasts, tell the cluster's administrator."
)


def show_wait(waiting: Waiting) -> None:
    show(f"{waiting.reason}: {waiting.message}")
    if waiting.reason == WaitReason.UNAVAILABLE:
        show(_UNAVAILABLE)
    if not waiting.nodes:
        return
    rows = table("NODES", "WHAT THEY LACK", "FREE ON EACH", "WHICH", right=["NODES"])
    for group in waiting.nodes:
        rows.add_row(
            str(group.count), group.lacks or "-", group.free or "-", some_of(group.examples, group.count)
        )
    show()
    show(rows)


def some_of(names: Sequence[str], count: int, width: int = 24) -> str:
    """As many of the names as go in the width, and at least one."""
    shown = list(names)
    while len(shown) > 1 and len(", ".join(shown)) > width:
        shown.pop()
    return ", ".join(shown + ["..."] * (0 < len(shown) < count))
