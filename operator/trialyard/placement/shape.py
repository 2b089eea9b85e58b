"""What one trial needs, and the room that is booked for one of its pods."""

import hashlib
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

from trialyard.api.trialgroup import Strategy
from trialyard.placement.amounts import Amounts, is_extended
from trialyard.placement.charge import Charge
from trialyard.placement.devices.base import Ask
from trialyard.placement.devices.requests import Request
from trialyard.placement.gpus import Grant, Offers, grant, refusal
from trialyard.placement.gpus.hami import CardAsk
from trialyard.placement.node_rules import HOSTNAME, NodeRules
from trialyard.placement.pod_labels import Identity
from trialyard.placement.rules.base import SchedulingRule


@dataclass(frozen=True, slots=True)
class Invalid:
    """A trial that the operator's configuration does not allow."""

    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class PodNeed:
    """The pods of one bundle."""

    name: str
    # The fewest that a trial starts with, and the most that it grows to.
    count: int
    most: int
    # The whole pod as the API server would admit it, less its GPUs: those differ from node to node.
    charge: Charge
    gpu: Fraction = Fraction(0)
    rules: NodeRules = field(default_factory=NodeRules)
    # What the bundle itself asks for its container, as quantities.
    quantities: tuple[tuple[str, str], ...] = ()
    # The bytes that each of its GPUs must have to itself.
    gpu_memory: int = 0
    # Its DRA claims, which its requests count too. A `gpu` that the pool turns into one is here alone.
    devices: tuple[Request, ...] = ()
    # What it asks where HAMi hands out the GPUs.
    cards: CardAsk | None = None
    # Where Kueue has admitted its GPUs as so many units of one resource, no other will do.
    gpu_request: tuple[str, int] | None = None

    @property
    def requests(self) -> Amounts:
        return self.charge.requests

    def grant(self, offers: Offers) -> Grant | None:
        found = grant(offers, self.gpu, self.gpu_memory) if self.gpu else None
        return found if found and self.gpu_request in (None, (found.offer.resource, found.units)) else None

    def gpu_refusal(self, offers: Offers) -> str:
        """Why `grant` gives nothing, to follow "the node has"."""
        if self.gpu_request and grant(offers, self.gpu, self.gpu_memory):
            return f"other gpus than the {self.gpu_request[0]} that Kueue admitted it with"
        return refusal(offers, self.gpu, self.gpu_memory)

    @property
    def uses_gpus(self) -> bool:
        """Also those that it asks for by a resource's name."""
        names = (resource for resource, _ in self.requests if is_extended(resource))
        return bool(self.gpu) or any("gpu" in name or "mig." in name or "/mig-" in name for name in names)


# One way to cut a trial into pods, with an entry for each bundle.
Cut = tuple[PodNeed, ...]
# An owner, and the key of one of its shapes.
DemandKey = tuple[str, str]


@dataclass(frozen=True)
class Shape:
    owner: str
    namespace: str
    pool: str
    # Several only with gpuTotal; the one with the fewest pods comes first.
    cuts: tuple[Cut, ...]
    strategy: Strategy = Strategy.PACK
    topology_key: str = HOSTNAME
    # Between the trials of a job. None for a TrialGroup applied alone.
    between: Strategy | None = None
    between_key: str = HOSTNAME
    # No strategy was chosen between trials, so whole GPUs and their nodes are kept free.
    saves_gpus: bool = False
    priority: int = 0
    # By bundle: how other pods' scheduling rules see its pods, and their own rules.
    pods: tuple[Identity, ...] = ()
    rules: tuple[tuple[SchedulingRule, ...], ...] = ()
    # Pods of a lower Kubernetes priority give way to its pods.
    preempts_below: int | None = None
    claims: tuple[str, ...] = ()
    one_node_claims: tuple[str, ...] = ()
    one_pod_claims: tuple[str, ...] = ()
    # Why no node would take its pods, however empty.
    obstacle: str | None = None
    note: str | None = None

    @cached_property
    def elastic(self) -> bool:
        return any(need.most > need.count for need in self.cuts[0])

    @cached_property
    def key(self) -> str:
        """Equal for shapes that fit in the same places, whoever owns them, unless a rule selects `pods`."""
        claims = [(self.namespace, claim) for claim in self.one_node_claims + self.one_pod_claims]
        parts = (
            self.pool,
            self.cuts,
            self.strategy,
            self.topology_key,
            self.between,
            self.between_key,
            self.saves_gpus,
            claims,
            self.rules,
            self.preempts_below,
        )
        return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class Devices:
    """Those that a planned pod is to get from DRA or HAMi."""

    asks: tuple[Ask, ...]
    # How many are GPUs, or parts of one.
    gpus: int
    # What they count as in usage and quotas.
    amounts: Amounts


@dataclass(frozen=True, slots=True, eq=False)
class Slot:
    """One planned pod. The ledger knows its booking by this very object."""

    bundle: int
    index: int
    node: str
    # Whole devices, or else the part of the memory that it sees that is its own.
    gpus: int = 0
    gpu_fraction: float | None = None
    grant: Grant | None = None
    # The node's hostname label, and whether it alone has that value.
    hostname: str | None = None
    hostname_is_unique: bool = True
    devices: Devices | None = None
