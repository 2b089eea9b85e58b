"""Why a trial waits: the reason, the numbers behind it, and what would change the answer."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from trialyard.api.config import Pool
from trialyard.api.reasons import WaitReason
from trialyard.api.status import Waiting
from trialyard.api.trialgroup import Strategy
from trialyard.placement import gpus
from trialyard.placement.amounts import GPU, PODS, figure, phrase
from trialyard.placement.capacity import count_trials, pod_capacities
from trialyard.placement.finder import TRIAL_USES, Finder, Found
from trialyard.placement.fitting import Search, Wish
from trialyard.placement.grid import Grid, Mask, totals_by
from trialyard.placement.layout import STRICT, Layout
from trialyard.placement.pods import Use
from trialyard.placement.quota import Charges, Shortfall
from trialyard.placement.shape import Shape
from trialyard.placement.survey import Measure, Survey, amounts_needed
from trialyard.placement.words import capitalized, counted, having, listed

_CUT_SHORT = "The search for a way to place its pods was cut short, so there may be one"
_ASK_FOR_LESS = "That is with only DaemonSets on the nodes: ask for less, or add nodes that can hold it"
_ADD_NODES = "It starts once the pool has nodes that it can use"
_TURN_SHARING_ON = (
    "No GPU in the pool is shared: turn on time-slicing, MPS or MIG in the NVIDIA device plugin, "
    "or GPU sharing on GKE, or ask for a whole gpu"
)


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
    reason, sentences, survey = _Explainer(finder, shape, pool, circumstances).answer()
    text = ". ".join([sentences[0], *map(capitalized, sentences[1:])]) + "." * (len(sentences) > 1)
    return Waiting(
        reason=reason, message=waiting_message(shape, circumstances.waiting, text), nodes=survey.rows()
    )


def waiting_message(shape: Shape, waiting: int, text: str) -> str:
    if shape.between is None:
        return capitalized(text)
    return f"{counted(waiting, 'trial')} {'waits' if waiting == 1 else 'wait'}: {text}"


class _Explainer:
    def __init__(self, finder: Finder, shape: Shape, pool: Pool, circumstances: Circumstances) -> None:
        self._finder = finder
        self._ledger = finder.ledger
        self._shape = shape
        self._pool = pool
        self._case = circumstances
        self._subject = "each" if circumstances.waiting > 1 else "it"
        self._cut_short = False

    def answer(self) -> tuple[WaitReason, list[str], Survey]:
        finder, shape, case = self._finder, self._shape, self._case
        bare = self._ledger.room(Use.FOREIGN, *TRIAL_USES)
        layouts = finder.layouts(shape)
        # Of several cuts, the one with the smallest pods is the easiest to place.
        layout = next((each for each in reversed(layouts) if self._fits(each, bare, fresh=True)), None)
        if layout is None or shape.obstacle:
            layout = layout or layouts[-1]
            survey = Survey(finder, shape, layout, bare, Wish())
            if shape.obstacle:
                return WaitReason.UNSCHEDULABLE, [shape.obstacle], survey
            return WaitReason.NEVER_FITS, self._never_fits(layout, bare, survey), survey

        room = self._ledger.room(Use.WARM)
        survey = Survey(finder, shape, layout, room, finder.wish(shape, layout, room))
        self._cut_short = False
        fitting = [each for each in layouts if self._fits(each, room)]
        if shortfall := self._shortfall(fitting or [layout]):
            return WaitReason.QUOTA, self._quota(shortfall), survey
        if fitting and case.ahead:
            policy = f"pool {self._pool.name} ({self._pool.policy})"
            return WaitReason.QUEUED, [f"there is room, but {policy} keeps it for {case.ahead}"], survey
        if fitting:
            return WaitReason.STARTING, ["there is room, which is being booked"], survey
        if refused := self._refused(room):
            return WaitReason.UNSCHEDULABLE, refused, survey
        return *self._no_room(layout, room, survey), survey

    def _fits(self, layout: Layout, room: Grid, fresh: bool = False, heed_refusals: bool = True) -> bool:
        finder, shape, batch = self._finder, self._shape, self._case.batch
        wish = (
            finder.fresh_wish(shape, layout, room)
            if fresh
            else finder.wish(shape, layout, room, heed_refusals)
        )
        if batch > 1:
            return not shape.one_pod_claims and count_trials(layout, room, wish, batch) >= batch
        search = Search(layout, room, wish)
        placement = search.trial()
        self._cut_short |= search.cut_short and placement is None
        return placement is not None

    def _never_fits(self, layout: Layout, bare: Grid, survey: Survey) -> list[str]:
        shape, pool = self._shape, self._pool
        hints = [_CUT_SHORT] * self._cut_short
        if not survey.pool_size:
            selector = ",".join(f"{key}={value}" for key, value in pool.node_selector.items())
            nodes = f"no nodes (its nodeSelector is {selector})" if selector else "no nodes"
            sentences = [f"{self._needs(layout)}, and pool {pool.name} has {nodes}"]
        elif self._case.batch > 1 and (fit := self._finder.count(shape, bare, self._case.batch)):
            sentences = [
                self._too_few(
                    layout,
                    fit,
                    f"on {counted(survey.pool_size, 'node')}, even with only DaemonSets there",
                )
            ]
            hints.append(f"lower parallelism to {fit}, turn together off, or add nodes")
        else:
            sentences = self._account(layout, bare, survey, Wish())
            if self._shares_no_gpus(layout):
                hints.append(_TURN_SHARING_ON)
            else:
                hints += self._under_pack() or [_ASK_FOR_LESS if survey.open.any() else _ADD_NODES]
        return sentences + hints + self._claim_note()

    def _no_room(self, layout: Layout, room: Grid, survey: Survey) -> tuple[WaitReason, list[str]]:
        case, wish = self._case, self._finder.wish(self._shape, layout, room)
        hints = [_CUT_SHORT] * self._cut_short
        fragmented = False
        if case.batch > 1:
            fit = self._finder.count(self._shape, room, case.batch, fresh=False)
            sentences = [self._too_few(layout, fit, "now")]
        else:
            sentences = self._account(layout, room, survey, wish)
            fragmented = layout.pods > 1 and not self._short_in_all(layout, room, wish)
            hints += self._under_pack()
        if not fragmented:
            sentences += self._holders(survey)
        if case.promised:
            hints.append("pods are leaving to make room, which is held for it")
        reason = WaitReason.FRAGMENTED if fragmented else WaitReason.CLUSTER_BUSY
        return reason, sentences + hints + self._claim_note()

    def _too_few(self, layout: Layout, fit: int, where: str) -> str:
        size = _listed_amounts(amounts_needed(layout, list(layout.counts)))
        verb = "fits" if fit == 1 else "fit"
        return f"together asks for {self._case.batch} trials of {size} at once, and only {fit} {verb} {where}"

    def _needs(self, layout: Layout) -> str:
        total, key = _listed_amounts(amounts_needed(layout, list(layout.counts))), self._shape.topology_key
        if layout.pods == 1:
            return f"{self._subject} needs {total}"
        if layout.strategy is Strategy.STRICT_PACK:
            return (
                f"StrictPack needs {total} {'on one node' if layout.domains_are_nodes else f'in one {key}'}"
            )
        if layout.strategy is Strategy.STRICT_SPREAD:
            domains = "nodes" if layout.domains_are_nodes else f"values of {key}"
            return f"StrictSpread needs {layout.pods} {domains}, one for each pod, with {total} in all"
        return f"{self._subject} needs {total} in {layout.pods} pods"

    def _account(self, layout: Layout, room: Grid, survey: Survey, wish: Wish) -> list[str]:
        """What the trial needs, which nodes are ruled out, and what the others lack."""
        needs = self._needs(layout)
        if survey.bundle is not None and survey.room_for.any():
            return [needs, *self._barred(survey)[:1], self._lacks_shape(layout, room, survey, wish)]
        lead = ""
        if survey.bundle is not None:
            pod = _listed_amounts({each.name: each.needed for each in survey.measures})
            lead = f"a pod of {layout.needs[survey.bundle].name} needs {pod}"
        barred, open_nodes = self._barred(survey), int(survey.open.sum())
        opening = [needs, lead] if lead else [needs]
        if not open_nodes:
            return opening + barred
        if barred:
            others = "the other one" if open_nodes == 1 else f"the other {open_nodes}"
            return [*opening, f"{barred[0]}; on {others} {self._lacks(survey, '')}"]
        where = " on the only node" if open_nodes == 1 else f" on any of {open_nodes} nodes"
        return [*opening[:-1], f"{opening[-1]}, and {self._lacks(survey, where)}"]

    def _barred(self, survey: Survey) -> list[str]:
        parts: list[str] = []
        for text, count in survey.barred():
            of = "" if parts else f" of {counted(survey.pool_size, 'node')}"
            parts.append(f"{count}{of} {'has' if count == 1 else 'have'} {text}")
        return [listed(parts[:3] + ["more are ruled out"] * (len(parts) > 3))] if parts else []

    def _lacks(self, survey: Survey, where: str) -> str:
        short = [each for each in survey.measures if each.short[survey.open].any()]
        everywhere = [each for each in short if each.short[survey.open].all()]
        parts = []
        for measure in (everywhere or short)[:4]:
            most, node = survey.roomiest(measure)
            # Where every node has the same, a name says nothing.
            named = most > 0 and (measure.free[survey.open] < most).any()
            parts.append(phrase(measure.name, most) + (f" ({node})" if named else ""))
        return f"the most free{where} is {listed(parts)}" + (
            "" if everywhere else ", but no node has all it needs"
        )

    def _lacks_shape(self, layout: Layout, room: Grid, survey: Survey, wish: Wish) -> str:
        """Every bundle has room somewhere, but not all of them at once."""
        assert survey.bundle is not None
        need, key = layout.needs[survey.bundle], self._shape.topology_key
        by_domain = totals_by(layout.domain, survey.room_for)
        pod = _listed_amounts({each.name: each.needed for each in survey.measures})
        pods = f"{counted(need.count, 'pod')} of {need.name} ({pod}{' each' * (need.count > 1)})"
        if layout.strategy is Strategy.STRICT_SPREAD:
            noun = "node" if layout.domains_are_nodes else "value"
            if (domains := int(np.count_nonzero(by_domain))) < need.count:
                return f"only {having(domains, noun)} room for one of the {pods}"
            useful = np.sum(pod_capacities(layout, room, wish), axis=0)
            domains = int(np.count_nonzero(totals_by(layout.domain, useful)))
            if domains < layout.pods:
                return f"only {having(domains, noun)} room for any of them"
            return f"{counted(domains, noun)} have room for some pod, but the larger pods need the same few"
        if layout.strategy is Strategy.STRICT_PACK and by_domain.max() < need.count:
            return f"the roomiest {key} has room for {by_domain.max():.0f} of the {pods}"
        if (total := int(survey.room_for.sum())) < need.count:
            return f"the nodes have room for {total} of the {pods}"
        if short := self._short_in_all(layout, room, wish):
            return f"the nodes that it can use have {listed(short)} free in all"
        where = f" in any one {key}" if layout.strategy is Strategy.STRICT_PACK else ""
        return f"each bundle has room alone, but not all of them together{where}"

    def _usable(self, layout: Layout, wish: Wish) -> Mask:
        usable = wish.usable(layout)
        return layout.any_allowed if usable is None else layout.any_allowed & usable

    def _short_in_all(self, layout: Layout, room: Grid, wish: Wish) -> list[str]:
        """What is free of each resource of which the whole pool has too little."""
        nodes, short = self._usable(layout, wish), []
        for resource, amount in amounts_needed(layout, list(layout.counts)).items():
            if resource == GPU:
                free = self._devices(room, nodes, layout)
            else:
                free = float(np.maximum(room[resource], 0)[nodes].sum())
            if free < amount - 1e-9:
                short.append(phrase(resource, free))
        return short

    def _devices(self, grid: Grid, nodes: Mask, layout: Layout) -> float:
        """The GPU resources that the trial would be granted on these nodes, summed in devices."""
        kinds, total = self._ledger.nodes.gpus(), 0.0
        for offers in kinds.values:
            grants = (gpus.grant(offers, need.gpu) for need in layout.needs if need.gpu)
            for offer in {grant.offer for grant in grants if grant}:
                total += float(
                    np.maximum(grid[offer.resource], 0)[nodes & kinds.where(offers)].sum() * offer.size
                )
        return total

    def _holders(self, survey: Survey) -> list[str]:
        """Who holds the resource that most nodes are short of."""
        if not survey.open.any():
            return ["it starts when one of those trials ends, or a node is added"] * (
                self._shape.between is Strategy.STRICT_SPREAD
            )
        measure = max(survey.measures, key=lambda each: _scarcity(each, survey.open))
        ledger, layout = self._ledger, self._finder.layouts(self._shape)[-1]

        def total(*grids: Grid) -> float:
            if measure.name == GPU:
                return sum(self._devices(grid, survey.open, layout) for grid in grids)
            return sum(float(grid[measure.name][survey.open].sum()) for grid in grids)

        own = total(ledger.held_by(self._shape.owner))
        held = {
            "this job holds": own,
            "other jobs": total(ledger.held[Use.TRIAL]) - own,
            "other pods": total(ledger.held[Use.FOREIGN], ledger.held[Use.DAEMON]),
        }
        if leaving := total(ledger.held[Use.LEAVING]):
            held["pods that are leaving"] = leaving
        parts = [f"{who} {figure(measure.name, amount)}" for who, amount in held.items()]
        return [f"of the {phrase(measure.name, total(ledger.allocatable))} there, {listed(parts)}"]

    def _under_pack(self) -> list[str]:
        if self._shape.strategy not in STRICT or self._case.batch > 1:
            return []
        relaxed = replace(self._shape, strategy=Strategy.PACK)
        fits = next(self._finder.find(relaxed, self._ledger.room(Use.WARM)), None)
        return ["it fits now under Pack"] if fits else []

    def _shares_no_gpus(self, layout: Layout) -> bool:
        kinds = self._ledger.nodes.gpus()
        shared = any(
            offer.sliced and (kinds.where(offers) & layout.in_pool).any()
            for offers in kinds.values
            for offer in offers
        )
        return any(0 < need.gpu < 1 for need in layout.needs) and not shared and not self._pool.gpu_sharing

    def _claim_note(self) -> list[str]:
        return [self._shape.note.removesuffix(".")] if self._shape.note else []

    def _refused(self, room: Grid) -> list[str]:
        refusals = self._finder.refusals(self._shape.owner)
        layouts = self._finder.layouts(self._shape)
        if not refusals or not any(self._fits(each, room, heed_refusals=False) for each in layouts):
            return []
        latest = max(refusals.values(), key=lambda each: each.until - each.seconds)
        nodes = listed(sorted(refusals), most=4)
        return [f"its pods were refused on {nodes}, and no other node has room: {latest.message}"]

    def _shortfall(self, layouts: list[Layout]) -> Shortfall | None:
        """Only if no cut would pass. Warm pods and placeholders give way, so they do not count."""
        ledger, shape = self._ledger, self._shape
        if not ledger.quotas.apply_to(shape.namespace):
            return None
        idle = (*ledger.warm, *ledger.placeholders)
        freed: Charges = Counter(entry.facts.charge for entry in idle if entry.namespace == shape.namespace)
        shortfall = None
        for layout in layouts:
            nodes = [int(allowed.argmax()) for allowed in layout.allowed]
            placement = Search(layout, ledger.free, Wish()).trial() or [
                (bundle, nodes[bundle]) for bundle, count in enumerate(layout.counts) for _ in range(count)
            ]
            shortfall = self._finder.shortfall(shape, Found(layout, [placement] * self._case.batch), freed)
            if shortfall is None:
                break
        return shortfall

    def _quota(self, shortfall: Shortfall) -> list[str]:
        batch = self._case.batch
        who = f"{batch} trials together need" if batch > 1 else f"{self._subject} needs"
        left = shortfall.figure(max(shortfall.hard - shortfall.used, 0))
        remedy = (
            "raise the quota, or ask for less"
            if shortfall.needed > shortfall.hard
            else "it starts when other pods in the namespace end, or the quota is raised"
        )
        return [
            f"{who} {shortfall.figure(shortfall.needed)} of {shortfall.item}, and ResourceQuota "
            f"{shortfall.quota} has {left} of {shortfall.figure(shortfall.hard)} left",
            remedy,
        ]


def _scarcity(measure: Measure, nodes: Mask) -> tuple[int, float]:
    return int(measure.short[nodes].sum()), -float(measure.free[nodes].sum()) / measure.needed


def _listed_amounts(amounts: dict[str, float]) -> str:
    named = [phrase(resource, amount) for resource, amount in amounts.items() if resource != PODS]
    return listed(named, most=8) if named else phrase(PODS, amounts[PODS])
