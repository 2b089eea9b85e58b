"""What is learned when a node refuses an owner's pod under a rule that the planner does not know.

The owner keeps off that node until a pod leaves it or the node changes. Since the cause may lie
elsewhere, one node is also tried again now and then; the others follow only if that one takes the pod.
"""

import re
from dataclasses import dataclass

from trialyard.placement.ledger import Ledger
from trialyard.placement.node_rules import Node
from trialyard.placement.shape import Shape

# Each is doubled whenever the node refuses again.
_FIRST_PAUSE_AFTER_CHANGE, _FIRST_PAUSE = 2.0, 60.0
_LONGEST_PAUSE = 600.0
# How long it takes to see that a node has refused again.
_PROBE_SECONDS = 15.0
EVERY_NODE = "every node"
_WHATEVER_NODE = "whatever the node, "

_VERDICT = re.compile(
    r"0/\d+ nodes are available: (.*?)\.(?: +(?:preemption:|no new claims|still not).*)?", re.S
)
# Said of the nodes that the pod is not pinned to.
_OF_OTHER_NODES = re.compile(r"node affinity/selector|\[NodeAffinity\]|untolerated taint|were unschedulable")


def true_reason(message: str) -> str:
    """kube-scheduler's verdict on a pinned pod, less what only the pin accounts for."""
    if not (verdict := _VERDICT.fullmatch(message.strip())):
        return message
    reasons = [re.sub(r"^\d+ ", "", each) for each in re.split(r", (?=\d+ )", verdict[1])]
    own = [each for each in reasons if not _OF_OTHER_NODES.search(each)]
    # A verdict that counts no nodes is on the pod itself.
    scope = "" if verdict[1][:1].isdigit() else _WHATEVER_NODE
    return f'{scope}kube-scheduler says "{", ".join(own or reasons)}"'


@dataclass(slots=True)
class Refusal:
    message: str
    at: float
    times: int
    # As they were then.
    node: Node | None
    pods: tuple[tuple[str, str], ...]
    # When it is tried again even if nothing has changed.
    until: float = 0.0
    holds: bool = True
    # Its time was up, and it let another node be tried first.
    deferred: bool = False

    def after(self, first_pause: float) -> float:
        return self.at + min(first_pause * 2.0 ** min(self.times, 16), _LONGEST_PAUSE)


class Refusals:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # By owner and node.
        self._known: dict[str, dict[str, Refusal]] = {}

    def add(self, shape: Shape, node: str, message: str, now: float) -> None:
        known = self._known.setdefault(shape.owner, {})
        node = EVERY_NODE if message.startswith(_WHATEVER_NODE) else node
        last = known.get(node)
        if last and last.holds:
            return
        position = self._ledger.nodes.position.get(node)
        entries = () if position is None else self._ledger.on_node(position)
        # The other pods of the refused trial leave because of the refusal, which is no news.
        own = shape.owner if sum(need.most for need in shape.cuts[0]) > 1 else ""
        pods = tuple((e.namespace, e.name) for e in entries if e.facts.bound and e.facts.owner != own)
        refusal = known[node] = Refusal(message, now, last.times + 1 if last else 0, self._node(node), pods)
        refusal.until = refusal.after(_FIRST_PAUSE)
        for each in known.values() if last else ():
            if each.holds and each.message == message:
                each.until, each.deferred, each.times = refusal.until, False, refusal.times

    def of(self, owner: str) -> dict[str, Refusal]:
        return {node: each for node, each in self._known.get(owner, {}).items() if each.holds}

    def advance(self, now: float) -> None:
        for owner, known in list(self._known.items()):
            holding = self.of(owner)
            for node, each in holding.items():
                each.holds = now < each.after(_FIRST_PAUSE_AFTER_CHANGE) or not self._changed(node, each)
            due = sorted((e for e in holding.values() if e.holds and e.until <= now), key=lambda e: e.at)
            for rank, each in enumerate(due):
                if rank and not each.deferred:
                    each.until, each.deferred = now + _PROBE_SECONDS, True
                else:
                    each.holds = False
            if all(each.until + _LONGEST_PAUSE <= now for each in known.values()):
                del self._known[owner]

    def moments(self) -> list[float]:
        """When one may end."""
        holding = [(node, each) for owner in self._known for node, each in self.of(owner).items()]
        return [
            each.after(_FIRST_PAUSE_AFTER_CHANGE) if self._changed(node, each) else each.until
            for node, each in holding
        ]

    def _node(self, name: str) -> Node | None:
        nodes = self._ledger.nodes
        return nodes.at[nodes.position[name]] if name in nodes.position else None

    def _changed(self, node: str, refusal: Refusal) -> bool:
        return self._node(node) != refusal.node or not all(self._ledger.pod(*key) for key in refusal.pods)
