"""Asks the scheduling rules about a shape, and turns their answers into restrictions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trialyard.placement.capacity import Capacity
from trialyard.placement.layout import Layout
from trialyard.placement.ledger import Ledger
from trialyard.placement.node_amounts import Floats, Mask, NodeAmounts, totals_by
from trialyard.placement.pod_labels import of_an_earlier_trial
from trialyard.placement.restrictions import CountedRules, Restrictions
from trialyard.placement.rules import anti_affinity
from trialyard.placement.rules.base import Counted, Exclusion, FirstPodDecides, Scene, SchedulingRule
from trialyard.placement.shape import Shape

_MOST_OUTCOMES_TRIED, _MOST_TRIALS_TRIED = 8, 64

# By bundle.
Rules = list[list[SchedulingRule]]


class View(NamedTuple):
    room: NodeAmounts
    # The same once all is preempted that can be.
    whole_room: NodeAmounts
    # Before any trial has started.
    fresh: bool
    # As it will be once claims have bound.
    foreseen: bool


def rules_for(ledger: Ledger, shape: Shape) -> Rules:
    """Empty where none applies."""
    if not (ledger.counts.any_pod_repels or any(shape.rules)):
        return []
    rules = [
        [*own, *anti_affinity.of_other_pods(ledger.counts, pod, shape.pods)]
        for own, pod in zip(shape.rules, shape.pods, strict=True)
    ]
    return rules if any(rules) else []


def restrict(
    ledger: Ledger, shape: Shape, layout: Layout, rules: Rules, view: View, given: Restrictions
) -> Restrictions:
    exclusions: dict[str, Mask] = {}
    choices: dict[SchedulingRule, FirstPodDecides] = {}
    counted: list[dict[SchedulingRule, Counted]] = [{} for _ in rules]

    def exclude(exclusion: Exclusion) -> None:
        exclusions[exclusion.text] = exclusion.nodes | exclusions.get(exclusion.text, False)

    for pod, of_bundle, counts in zip(shape.pods, rules, counted, strict=True):
        scene = Scene(ledger, pod, shape.pods, layout.in_pool, view.room, view.foreseen)
        for rule in of_bundle:
            for effect in rule.now(scene):
                if isinstance(effect, Exclusion):
                    exclude(effect)
                elif isinstance(effect, FirstPodDecides):
                    choices[rule] = effect
                else:
                    counts[rule] = effect

    in_trial = [ledger.counts.of(pod) for pod in shape.pods]
    afterwards = [ledger.counts.of(of_an_earlier_trial(pod)) for pod in shape.pods]
    moving = {row for rows in (*in_trial, *afterwards) for row, _ in rows}
    for rule, effect in list(counted[0].items()):
        # One that the job's own pods cannot change is asked once.
        if effect.row not in moving and all(rule in each for each in counted):
            exclude(effect.exclusion(view.room))
            for each in counted:
                del each[rule]

    restrictions = replace(given, exclusions=tuple(Exclusion(*each) for each in exclusions.items()))
    for nodes in exclusions.values():
        restrictions = restrictions.within(~nodes)
    if any(counted):
        by_bundle = [list(each.values()) for each in counted]
        restrictions = replace(restrictions, counted=CountedRules(by_bundle, in_trial, afterwards))
    # A ReadWriteOnce claim settles on one node, which settles all the rest.
    for choice in () if shape.one_node_claims else choices.values():
        restrictions = restrictions.within(_roomiest(layout, choice, view, restrictions))
    return restrictions


def _roomiest(layout: Layout, choice: FirstPodDecides, view: View, given: Restrictions) -> Mask:
    """Of the outcomes with room now, the nodes of the one that holds the most trials in the end."""

    def roughly(room: NodeAmounts) -> Floats:
        pods = Capacity(layout, room, given).pods()
        trials: Floats = np.min(
            [
                totals_by(choice.outcomes, each) / count
                for each, count in zip(pods, layout.counts, strict=True)
            ],
            axis=0,
        )
        return trials

    def trials(nodes: Mask, room: NodeAmounts, limit: int) -> int:
        return Capacity(layout, room, given.within(nodes)).count(limit)

    estimates = roughly(view.whole_room) * (roughly(view.room) > 0)
    order = [each for each in np.argsort(-estimates, kind="stable").tolist() if each and estimates[each]]
    best, most = np.zeros(layout.size, np.bool_), 0
    for outcome in order[:_MOST_OUTCOMES_TRIED]:
        reach, first = choice.reach(outcome), np.equal(choice.outcomes, outcome)
        count = trials(reach, view.whole_room, _MOST_TRIALS_TRIED)
        if count > most and trials(reach, view.room, 1):
            best, most = reach if view.fresh or not trials(first, view.room, 1) else first, count
    return best
