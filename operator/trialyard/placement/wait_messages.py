"""The sentences of a wait's message. `wait_reasons` chooses among them."""

import numpy as np

from trialyard.api.config import Pool
from trialyard.api.trialgroup import Strategy
from trialyard.placement.amounts import GPU, PODS, figure, phrase
from trialyard.placement.english import capitalized, counted, having, listed
from trialyard.placement.layout import Layout
from trialyard.placement.node_amounts import totals_by
from trialyard.placement.quota import Shortfall
from trialyard.placement.shortages import Shortages, amounts_needed, need_phrase

CUT_SHORT = "the search for a way to place its pods was cut short, so there may be one"
MORE_MAY_FIT = "that is the best packing found, so more may fit"
SHARE_THE_CLAIM = "use a ReadWriteMany claim, or another strategy"
ASK_FOR_LESS = "that is with only DaemonSets on the nodes: ask for less, or add nodes that can hold it"
ADD_NODES = "it starts once the pool has nodes that it can use"
FITS_UNDER_PACK = "it fits now under Pack"
PROMISED = "pods are leaving to make room, which is held for it"
PACKING_HELPS = "packing the smaller trials would help: leave their placement.strategy unset, or use Pack"
SET_SCALE_UP = "if an autoscaler is to add them, set the pool's scaleUpTrials"
SCALING_UP = "placeholders ask an autoscaler for them (scaleUpTrials)"
TURN_SHARING_ON = (
    "no GPU in the pool is shared: turn on time-slicing, MPS or MIG in the NVIDIA device plugin, "
    "or GPU sharing on GKE, or ask for a whole gpu"
)


class WaitMessages:
    def __init__(self, shortages: Shortages, waiting: int, batch: int) -> None:
        self._shortages = shortages
        self._shape = shortages.shape
        self._layout = shortages.layout
        self._waiting = waiting
        self._batch = batch
        self._subject = "each" if waiting > 1 else "it"

    def message(self, sentences: list[str]) -> str:
        text = ". ".join([sentences[0], *map(capitalized, sentences[1:])]) + "." * (len(sentences) > 1)
        if self._shape.between is None:
            return capitalized(text)
        return f"{counted(self._waiting, 'trial')} {'waits' if self._waiting == 1 else 'wait'}: {text}"

    def no_nodes(self, pool: Pool) -> str:
        selector = ",".join(f"{key}={value}" for key, value in pool.node_selector.items())
        nodes = f"no nodes (its nodeSelector is {selector})" if selector else "no nodes"
        return f"{self._needs()}, and pool {pool.name} has {nodes}"

    def in_pieces(self) -> list[str]:
        if not (pieces := self._shortages.gpus_in_pieces()):
            return []
        free = f"{phrase(GPU, pieces[0])} are free in all, but in pieces on {counted(pieces[1], 'node')}"
        return [free, PACKING_HELPS]

    def spread_but_confined(self) -> str:
        return f"{self._needs()}, but claim {self._shape.one_node_claims[0]} can be used on one node only"

    def too_few(self, fit: int, where: str) -> str:
        verb = "fits" if fit == 1 else "fit"
        return (
            f"together asks for {self._batch} trials of {self._size()} at once, and only {fit} {verb} {where}"
        )

    def lack(self) -> list[str]:
        """What the trial needs, which nodes are ruled out, and what the others lack."""
        shortages, opening, ruled_out = self._shortages, [self._needs()], self._ruled_out()
        if shortages.bundle is not None:
            if shortages.room_for.any():
                return [*opening, *ruled_out, self._lacks_shape(shortages.bundle)]
            opening.append(f"a pod of {self._layout.needs[shortages.bundle].name} needs {self._pod_size()}")
        open_nodes = int(shortages.open.sum())
        if not open_nodes:
            return opening + ruled_out
        if ruled_out:
            others = "the other one" if open_nodes == 1 else f"the other {open_nodes}"
            return [*opening, f"{ruled_out[0]}; on {others} {self._most_free('')}"]
        where = " on the only node" if open_nodes == 1 else f" on any of {open_nodes} nodes"
        return [*opening[:-1], f"{opening[-1]}, and {self._most_free(where)}"]

    def holders(self) -> list[str]:
        if not self._shortages.open.any():
            keeps_itself_out = self._shape.between is Strategy.STRICT_SPREAD
            return ["it starts when one of those trials ends, or a node is added"] if keeps_itself_out else []
        resource, total, holders = self._shortages.holdings()
        parts = [f"{who} {figure(resource, amount)}" for who, amount in holders.items()]
        return [f"of the {phrase(resource, total)} there, {listed(parts)}"]

    def claim_note(self) -> list[str]:
        return [self._shape.note.removesuffix(".")] if self._shape.note else []

    def quota(self, shortfall: Shortfall) -> list[str]:
        batch = self._batch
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

    def _size(self) -> str:
        return _listed_amounts(self._layout, amounts_needed(self._layout, self._layout.counts))

    def _pod_size(self) -> str:
        return _listed_amounts(self._layout, {each.name: each.needed for each in self._shortages.measures})

    def _needs(self) -> str:
        layout, total, key = self._layout, self._size(), self._shape.topology_key
        if layout.pods == 1:
            return f"{self._subject} needs {total}"
        if layout.strategy is Strategy.STRICT_PACK:
            return f"StrictPack needs {total} {'on one node' if layout.on_one_node else f'in one {key}'}"
        if layout.on_one_node:
            return f"{self._subject} needs {total} on one node"
        if layout.strategy is Strategy.STRICT_SPREAD:
            domains = "nodes" if layout.domains_are_nodes else f"values of {key}"
            return f"StrictSpread needs {layout.pods} {domains}, one for each pod, with {total} in all"
        return f"{self._subject} needs {total} in {layout.pods} pods"

    def _ruled_out(self) -> list[str]:
        parts: list[str] = []
        for text, count in self._shortages.ruled_out():
            of = "" if parts else f" of {counted(self._shortages.pool_size, 'node')}"
            parts.append(f"{count}{of} {'has' if count == 1 else 'have'} {text}")
        return [listed(parts[:3] + ["more are ruled out"] * (len(parts) > 3))] if parts else []

    def _most_free(self, where: str) -> str:
        shortages = self._shortages
        short = [each for each in shortages.measures if each.short[shortages.open].any()]
        everywhere = [each for each in short if each.short[shortages.open].all()]
        parts = []
        for measure in (everywhere or short)[:4]:
            most, node = shortages.roomiest(measure)
            # Where every node has the same, a name says nothing.
            named = most > 0 and (measure.free[shortages.open] < most).any()
            parts.append(phrase(measure.name, most) + (f" ({node})" if named else ""))
            if everywhere and most >= measure.needed and any(need.cards for need in self._layout.needs):
                parts[-1] += ", of which no single card has enough memory and cores"
        return f"the most free{where} is {listed(parts)}" + (
            "" if everywhere else ", but no node has all it needs"
        )

    def _lacks_shape(self, bundle: int) -> str:
        """Every bundle has room somewhere, but not all of them at once."""
        layout, shortages = self._layout, self._shortages
        need, key = layout.needs[bundle], self._shape.topology_key
        by_domain = totals_by(layout.domain, shortages.room_for)
        pods = f"{counted(need.count, 'pod')} of {need.name} ({self._pod_size()}{' each' * (need.count > 1)})"
        if layout.strategy is Strategy.STRICT_SPREAD:
            noun = "node" if layout.domains_are_nodes else "value"
            if (domains := int(np.count_nonzero(by_domain))) < need.count:
                return f"only {having(domains, noun)} room for one of the {pods}"
            if (domains := shortages.domains_with_room()) < layout.pods:
                return f"only {having(domains, noun)} room for any of them"
            return f"{counted(domains, noun)} have room for some pod, but the larger pods need the same few"
        if layout.strategy is Strategy.STRICT_PACK and by_domain.max() < need.count:
            return f"the roomiest {key} has room for {by_domain.max():.0f} of the {pods}"
        if (total := int(shortages.room_for.sum())) < need.count:
            return f"the nodes have room for {total} of the {pods}"
        if short := [phrase(*each) for each in shortages.short_in_all().items()]:
            return f"the nodes that it can use have {listed(short)} free in all"
        where = f" in any one {key}" if layout.strategy is Strategy.STRICT_PACK else ""
        return f"each bundle has room alone, but not all of them together{where}"


def _listed_amounts(layout: Layout, amounts: dict[str, float]) -> str:
    named = [
        need_phrase(layout, resource, amount) for resource, amount in amounts.items() if resource != PODS
    ]
    return listed(named, most=8) if named else phrase(PODS, amounts[PODS])
