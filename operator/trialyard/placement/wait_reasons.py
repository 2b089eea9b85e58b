"""Decides why a trial waits, and what would change the answer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from trialyard.api.config import Pool
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.api.trialgroup import Strategy
from trialyard.placement import wait_messages
from trialyard.placement.capacity import Capacity
from trialyard.placement.english import counted, listed
from trialyard.placement.finder import TRIAL_USES, Finder
from trialyard.placement.gpus import ANY_PART
from trialyard.placement.layout import STRICT, Layout
from trialyard.placement.node_amounts import NodeAmounts
from trialyard.placement.pods import Use
from trialyard.placement.refusals import EVERY_NODE
from trialyard.placement.restrictions import Restrictions
from trialyard.placement.rules import priority
from trialyard.placement.ruling import rules_for
from trialyard.placement.shape import Shape
from trialyard.placement.shortages import Shortages
from trialyard.placement.strategies import Search
from trialyard.placement.wait_messages import WaitMessages


@dataclass(frozen=True, slots=True)
class WaitContext:
    waiting: int = 1
    # How many must start at once.
    batch: int = 1
    # For whom the pool's policy holds room, and why.
    ahead: str | None = None
    # Pods are leaving to make room for it.
    promised: bool = False
    # The pool's own sentences: on a limit that holds it back, on its share, and on where else it would fit.
    limit: Callable[[], list[str]] = list
    share: Callable[[], list[str]] = list
    other_pool: Callable[[], list[str]] = list


class Explainer:
    def __init__(self, finder: Finder, shape: Shape, pool: Pool, context: WaitContext) -> None:
        self._finder = finder
        self._ledger = finder.ledger
        self._shape = shape
        self._pool = pool
        self._context = context
        self._cut_short = False
        room, layouts = self._ledger.room(Use.FOREIGN, *TRIAL_USES), finder.layouts(shape)
        room = priority.with_preempted(self._ledger, room, shape.preempts_below, only=Use.DAEMON)
        # Of several cuts, the one with the smallest pods is the easiest to place.
        fitting = (each for each in reversed(layouts) if self._fits(each, room, fresh=True, heed_rules=False))
        layout = next(fitting, None)
        self._never_fits = layout is None or bool(shape.obstacle)
        layout, restrictions = layout or layouts[-1], Restrictions()
        if not self._never_fits:
            self._cut_short, room = False, finder.whole_room(shape, self._ledger.room(Use.WARM))
            restrictions = finder.restrictions(shape, layout, room)
        self._room = room
        self._shortages = Shortages(finder, shape, layout, room, restrictions)
        self._messages = WaitMessages(self._shortages, context.waiting, context.batch)

    def explain(self) -> Waiting:
        reason, sentences = self._never() if self._never_fits else self._not_now()
        return Waiting(reason=reason, message=self._messages.message(sentences), nodes=self._shortages.rows())

    def _never(self) -> tuple[WaitReason, list[str]]:
        shape, batch, shortages, messages = self._shape, self._context.batch, self._shortages, self._messages
        if shape.obstacle:
            return WaitReason.UNSCHEDULABLE, [shape.obstacle]
        hints: list[str] = []
        if not shortages.pool_size:
            sentences = [messages.no_nodes(self._pool)]
            hints.append(
                wait_messages.SCALING_UP if self._pool.scale_up_trials else wait_messages.SET_SCALE_UP
            )
        elif shortages.layout.confined and not shortages.layout.on_one_node:
            return WaitReason.NEVER_FITS, [messages.spread_but_confined(), wait_messages.SHARE_THE_CLAIM]
        elif batch > 1 and (fit := self._finder.count(shape, self._room, batch, heed_rules=False)):
            where = f"on {counted(shortages.pool_size, 'node')}, even with only DaemonSets there"
            sentences = [messages.too_few(fit, where), *self._search_limit()]
            hints.append(f"lower parallelism to {fit}, turn together off, or add nodes")
        else:
            sentences = messages.lack() + self._search_limit()
            if self._shares_no_gpus(shortages.layout):
                hints.append(wait_messages.TURN_SHARING_ON)
            else:
                remedy = wait_messages.ASK_FOR_LESS if shortages.open.any() else wait_messages.ADD_NODES
                hints += self._under_pack() or [remedy]
        return WaitReason.NEVER_FITS, sentences + hints + self._context.other_pool() + messages.claim_note()

    def _not_now(self) -> tuple[WaitReason, list[str]]:
        finder, shape, context, room = self._finder, self._shape, self._context, self._room
        fitting = [each for each in finder.layouts(shape) if self._fits(each, room)]
        if shortfall := finder.lasting_shortfall(shape, fitting or [self._shortages.layout], context.batch):
            return WaitReason.QUOTA, self._messages.quota(shortfall)
        if limit := context.limit():
            return WaitReason.LIMIT, limit
        if fitting and context.ahead:
            policy = f"pool {self._pool.name} ({self._pool.policy})"
            return WaitReason.QUEUED, [
                f"there is room, but {policy} keeps it for {context.ahead}",
                *context.share(),
            ]
        if fitting:
            return WaitReason.STARTING, ["there is room, which is being booked"]
        if refused := self._refused(room):
            return WaitReason.UNSCHEDULABLE, refused
        return self._no_room()

    def _no_room(self) -> tuple[WaitReason, list[str]]:
        context, shortages, messages, fragmented = self._context, self._shortages, self._messages, False
        if context.batch > 1:
            fit = self._finder.count(self._shape, self._room, context.batch, fresh=False)
            sentences = [messages.too_few(fit, "now")]
        else:
            sentences = messages.lack()
            fragmented = shortages.layout.pods > 1 and not shortages.short_in_all()
        if not fragmented:
            in_pieces = messages.in_pieces() if context.batch == 1 else []
            sentences += in_pieces + messages.holders()
            fragmented = bool(in_pieces)
        hints = self._search_limit() + self._under_pack() + [wait_messages.PROMISED] * context.promised
        reason = WaitReason.FRAGMENTED if fragmented else WaitReason.CLUSTER_BUSY
        if rules := self._rules_in_the_way():
            sentences.append(f"there is room, but for {listed(rules)}")
            reason = WaitReason.CLUSTER_BUSY if self._fits_without_trials() else WaitReason.UNSCHEDULABLE
        return reason, sentences + context.share() + hints + messages.claim_note()

    def _rules_in_the_way(self) -> list[str]:
        rules, layouts = rules_for(self._ledger, self._shape), self._finder.layouts(self._shape)
        if not rules or not any(self._fits(each, self._room, heed_rules=False) for each in layouts):
            return []
        names = list(dict.fromkeys(rule.name for of_bundle in rules for rule in of_bundle))
        innocent: list[str] = []
        for name in reversed(names):
            if not any(self._fits(each, self._room, ignoring=[*innocent, name]) for each in layouts):
                innocent.append(name)
        return [name for name in names if name not in innocent] or names

    def _fits_without_trials(self) -> bool:
        room = self._finder.whole_room(self._shape, self._ledger.room(*TRIAL_USES))
        return any(self._fits(each, room, fresh=True) for each in self._finder.layouts(self._shape))

    def _fits(self, layout: Layout, room: NodeAmounts, fresh: bool = False, **heeding: Any) -> bool:
        finder, shape, batch = self._finder, self._shape, self._context.batch
        restrictions = finder.restrictions(shape, layout, room, fresh, **heeding)
        if batch > 1:
            if shape.one_pod_claims:
                return False
            capacity = Capacity(layout, room, restrictions)
            trials = capacity.count(batch)
            self._cut_short |= capacity.more_may_fit(trials, batch)
            return trials >= batch
        search = Search(layout, room, restrictions)
        placement = search.trial()
        self._cut_short |= search.cut_short and placement is None
        return placement is not None

    def _search_limit(self) -> list[str]:
        sentence = wait_messages.MORE_MAY_FIT if self._context.batch > 1 else wait_messages.CUT_SHORT
        return [sentence] * self._cut_short

    def _under_pack(self) -> list[str]:
        if self._shape.strategy not in STRICT or self._context.batch > 1:
            return []
        relaxed = replace(self._shape, strategy=Strategy.PACK)
        fits = next(self._finder.find(relaxed, self._ledger.room(Use.WARM)), None)
        return [wait_messages.FITS_UNDER_PACK] if fits else []

    def _shares_no_gpus(self, layout: Layout) -> bool:
        shared = self._ledger.nodes.gpu_slices(self._shape.pool)
        return (
            any(ANY_PART < need.gpu < 1 for need in layout.needs)
            and not shared
            and not self._pool.gpu_sharing
        )

    def _refused(self, room: NodeAmounts) -> list[str]:
        refusals = self._finder.refusals.of(self._shape.owner)
        layouts = self._finder.layouts(self._shape)
        if not refusals or not any(self._fits(each, room, heed_refusals=False) for each in layouts):
            return []
        latest = max(refusals.values(), key=lambda each: each.at)
        if EVERY_NODE in refusals:
            return [f"its pods were refused: {refusals[EVERY_NODE].message}"]
        nodes = listed(sorted(refusals), most=4)
        return [f"its pods were refused on {nodes}, and no other node has room: {latest.message}"]
