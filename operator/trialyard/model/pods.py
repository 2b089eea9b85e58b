"""Trialyard's own pods, reduced to what their trials need to know."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trialyard.model.usage_meter import Holding
from trialyard.placement.amounts import Amounts

if TYPE_CHECKING:
    from trialyard.model.trial import Trial


@dataclass(frozen=True, slots=True)
class Exit:
    container: str
    code: int
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class PodView:
    uid: str
    owner: str
    node: str | None
    grace: int
    deleting: bool
    # Why the cluster is taking the pod away: an eviction, a preemption, a lost node.
    disruption: str | None
    # Why the kubelet ended the pod as a whole, as (reason, message).
    failure: tuple[str, str] | None
    started: bool
    # The `trial` container's, or a failed init container's. A sidecar may never exit, so it is not asked.
    exit: Exit | None
    unschedulable: str | None
    trouble: str | None
    kept_after_exit: bool
    one_container: bool = True
    planned_node: str = ""
    # Whether a kubelet has said anything of its containers.
    acknowledged: bool = True
    # The scheduling gates that hold it back.
    gates: tuple[str, ...] = ()
    # What it holds on its node, from when and until when.
    requests: Amounts = ()
    bound_at: float | None = None
    ended_at: float | None = None

    @property
    def over(self) -> bool:
        return self.exit is not None or self.failure is not None


@dataclass(eq=False, slots=True)
class Pod:
    namespace: str
    name: str
    # The last that was seen of it; None until the watch shows it.
    view: PodView | None = None
    gone: bool = False
    # Two for a moment, while a warm pod changes hands.
    trials: list["Trial"] = field(default_factory=list)
    # Kept though no trial claims it: it is warm, or it removes checkpoints.
    kept: bool = False
    # It was warm, and its program is told to exit. It may then stay for its log.
    dismissed: bool = False
    to_delete: bool = False
    grace: int | None = None
    delete_sent: bool = False
    # It exited of its own accord, before anyone asked it to.
    exited_first: bool = False
    holding: Holding | None = None

    def __str__(self) -> str:
        return f"pod {self.namespace}/{self.name}"

    @property
    def over(self) -> bool:
        return self.gone or (self.view is not None and self.view.over)

    @property
    def going(self) -> bool:
        return self.gone or self.to_delete or bool(self.view and (self.view.deleting or self.view.disruption))

    @property
    def usable(self) -> bool:
        return not (self.over or self.going or self.dismissed)

    @property
    def exit_code(self) -> int | None:
        return self.view.exit.code if self.view and self.view.exit else None


class Pods(dict[tuple[str, str], Pod]):
    """By namespace and name."""

    def expect(self, namespace: str, name: str) -> Pod:
        return self.setdefault((namespace, name), Pod(namespace, name))
