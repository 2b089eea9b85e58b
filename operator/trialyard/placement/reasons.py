"""Decides why a trial waits, and what would change the answer."""

from dataclasses import dataclass, replace

from trialyard.api.config import Pool
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.api.trialgroup import Strategy
from trialyard.placement import wording
from trialyard.placement.capacity import count_trials, more_may_fit
from trialyard.placement.finder import TRIAL_USES, Finder
from trialyard.placement.fitting import Search, Wish
from trialyard.placement.grid import Grid
from trialyard.placement.layout import STRICT, Layout
from trialyard.placement.pods import Use
from trialyard.placement.shape import Shape
from trialyard.placement.survey import Survey
from trialyard.placement.wording import Wording
from trialyard.placement.words import counted, listed


@dataclass(frozen=True, slots=True)
class Circumstances:
    waiting: int = 1
    # How many must start at once.
    batch: int = 1
    # For whom the pool's policy holds room, and why.
    ahead: str | None = None
    # Pods are leaving to make room for it.
    promised: bool = False


def explain(finder: Finder, shape: Shape, pool: Pool, circumstances: Circumstances) -> Waiting:
    return _Explainer(finder, shape, pool, circumstances).answer()


class _Explainer:
    def __init__(self, finder: Finder, shape: Shape, pool: Pool, circumstances: Circumstances) -> None:
        self._finder = finder
        self._ledger = finder.ledger
        self._shape = shape
        self._pool = pool
        self._case = circumstances
        self._cut_short = False

    def answer(self) -> Waiting:
        finder, shape = self._finder, self._shape
        room, layouts = self._ledger.room(Use.FOREIGN, *TRIAL_USES), finder.layouts(shape)
        # Of several cuts, the one with the smallest pods is the easiest to place.
        layout = next((each for each in reversed(layouts) if self._fits(each, room, fresh=True)), None)
        if layout is None or shape.obstacle:
            survey, decide = Survey(finder, shape, layout or layouts[-1], room, Wish()), self._never
        else:
            self._cut_short, room = False, self._ledger.room(Use.WARM)
            survey, decide = (
                Survey(finder, shape, layout, room, finder.wish(shape, layout, room)),
                self._not_now,
            )
        words = Wording(survey, self._case.waiting, self._case.batch)
        reason, sentences = decide(room, survey, words)
        return Waiting(reason=reason, message=words.message(sentences), nodes=survey.rows())

    def _never(self, room: Grid, survey: Survey, words: Wording) -> tuple[WaitReason, list[str]]:
        shape, batch = self._shape, self._case.batch
        if shape.obstacle:
            return WaitReason.UNSCHEDULABLE, [shape.obstacle]
        hints: list[str] = []
        if not survey.pool_size:
            sentences = [words.no_nodes(self._pool)]
        elif survey.layout.confined and not survey.layout.on_one_node:
            return WaitReason.NEVER_FITS, [words.spread_but_confined(), wording.SHARE_THE_CLAIM]
        elif batch > 1 and (fit := self._finder.count(shape, room, batch)):
            where = f"on {counted(survey.pool_size, 'node')}, even with only DaemonSets there"
            sentences = [words.too_few(fit, where), *self._doubt()]
            hints.append(f"lower parallelism to {fit}, turn together off, or add nodes")
        else:
            sentences = words.lack() + self._doubt()
            if self._shares_no_gpus(survey.layout):
                hints.append(wording.TURN_SHARING_ON)
            else:
                hints += self._under_pack() or [
                    wording.ASK_FOR_LESS if survey.open.any() else wording.ADD_NODES
                ]
        return WaitReason.NEVER_FITS, sentences + hints + words.claim_note()

    def _not_now(self, room: Grid, survey: Survey, words: Wording) -> tuple[WaitReason, list[str]]:
        finder, shape, case = self._finder, self._shape, self._case
        fitting = [each for each in finder.layouts(shape) if self._fits(each, room)]
        if shortfall := finder.lasting_shortfall(shape, fitting or [survey.layout], case.batch):
            return WaitReason.QUOTA, words.quota(shortfall)
        if fitting and case.ahead:
            policy = f"pool {self._pool.name} ({self._pool.policy})"
            return WaitReason.QUEUED, [f"there is room, but {policy} keeps it for {case.ahead}"]
        if fitting:
            return WaitReason.STARTING, ["there is room, which is being booked"]
        if refused := self._refused(room):
            return WaitReason.UNSCHEDULABLE, refused
        return self._no_room(room, survey, words)

    def _no_room(self, room: Grid, survey: Survey, words: Wording) -> tuple[WaitReason, list[str]]:
        case, fragmented = self._case, False
        if case.batch > 1:
            sentences = [words.too_few(self._finder.count(self._shape, room, case.batch, fresh=False), "now")]
        else:
            sentences = words.lack()
            fragmented = survey.layout.pods > 1 and not survey.short_in_all()
        if not fragmented:
            sentences += words.holders()
        hints = self._doubt() + self._under_pack() + [wording.PROMISED] * case.promised
        reason = WaitReason.FRAGMENTED if fragmented else WaitReason.CLUSTER_BUSY
        return reason, sentences + hints + words.claim_note()

    def _fits(self, layout: Layout, room: Grid, fresh: bool = False, heed_refusals: bool = True) -> bool:
        finder, shape, batch = self._finder, self._shape, self._case.batch
        wish = (
            finder.fresh_wish(shape, layout, room)
            if fresh
            else finder.wish(shape, layout, room, heed_refusals)
        )
        if batch > 1:
            if shape.one_pod_claims:
                return False
            trials = count_trials(layout, room, wish, batch)
            self._cut_short |= more_may_fit(layout, room, wish, trials, batch)
            return trials >= batch
        search = Search(layout, room, wish)
        placement = search.trial()
        self._cut_short |= search.cut_short and placement is None
        return placement is not None

    def _doubt(self) -> list[str]:
        return [wording.MORE_MAY_FIT if self._case.batch > 1 else wording.CUT_SHORT] * self._cut_short

    def _under_pack(self) -> list[str]:
        if self._shape.strategy not in STRICT or self._case.batch > 1:
            return []
        relaxed = replace(self._shape, strategy=Strategy.PACK)
        fits = next(self._finder.find(relaxed, self._ledger.room(Use.WARM)), None)
        return [wording.FITS_UNDER_PACK] if fits else []

    def _shares_no_gpus(self, layout: Layout) -> bool:
        kinds = self._ledger.nodes.gpus()
        shared = any(
            offer.sliced and (kinds.where(offers) & layout.in_pool).any()
            for offers in kinds.values
            for offer in offers
        )
        return any(0 < need.gpu < 1 for need in layout.needs) and not shared and not self._pool.gpu_sharing

    def _refused(self, room: Grid) -> list[str]:
        refusals = self._finder.refusals(self._shape.owner)
        layouts = self._finder.layouts(self._shape)
        if not refusals or not any(self._fits(each, room, heed_refusals=False) for each in layouts):
            return []
        latest = max(refusals.values(), key=lambda each: each.until - each.seconds)
        nodes = listed(sorted(refusals), most=4)
        return [f"its pods were refused on {nodes}, and no other node has room: {latest.message}"]
