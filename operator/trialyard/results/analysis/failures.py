"""Failed trials grouped by their error, and what sets each group apart from the other trials."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from trialyard.api.parameters import Parameter
from trialyard.api.placeholders import format_value
from trialyard.api.reasons import TrialReason
from trialyard.api.status import TrialPhase
from trialyard.results.analysis.samples import numeric
from trialyard.results.job import Job, Trial
from trialyard.results.text import number, scalar

MOST_GROUPS = 5
# A trait is named if this share of the group has it, and chance would do as well this seldom.
_LEAST_COVERED, _MOST_CHANCE = 0.8, 0.05
_NUMBERS = re.compile(r"0x[0-9a-f]+|\d[\d.e+-]*")
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Trait:
    text: str
    failed: int
    others: int
    all_others: int


@dataclass(frozen=True, slots=True)
class FailureGroup:
    reason: str
    trials: list[Trial]
    # That of the first trial, with its lines, and with no value of `env`.
    message: str
    trait: Trait | None

    @property
    def in_common(self) -> str | None:
        if (trait := self.trait) is None:
            return None
        some = "All" if trait.failed == len(self.trials) else f"{trait.failed:,}"
        others = f"{trait.others:,}" if trait.others else "none"
        return (
            f"{some} of them {trait.text}, against {others} of the {trait.all_others:,} trials "
            "that did not fail."
        )


def failure_groups(job: Job, trials: Sequence[Trial]) -> list[FailureGroup]:
    """The largest groups first."""
    alike: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    others = []
    for trial in trials:
        status = trial.status
        if status.phase == TrialPhase.FAILED:
            reason = status.reason or "Failed"
            # The kernel ends a program wherever it happens to be.
            alike[reason, "" if reason == "OOMKilled" else _error(status.message or "")].append(trial)
        elif (status.phase.ended or status.step is not None) and status.reason != TrialReason.SKIPPED:
            others.append(trial)
    largest = sorted(alike.items(), key=lambda item: -len(item[1]))[:MOST_GROUPS]
    return [
        FailureGroup(
            reason, group, job.redactor.text(group[0].status.message or ""), _trait(job, group, others)
        )
        for (reason, _), group in largest
    ]


def _error(message: str) -> str:
    """A traceback's exception, or else the last line, less the numbers that differ from trial to trial."""
    lines = _EXCEPTION.findall(message) or [message.strip().rpartition("\n")[2]]
    return _NUMBERS.sub("", lines[-1])


def _trait(job: Job, failed: Sequence[Trial], others: Sequence[Trial]) -> Trait | None:
    if not others or len(failed) < 2:
        return None
    candidates = [each for parameter in job.spec.parameters for each in _traits(parameter, failed, others)]
    on_node = [
        Counter(node for each in group for node in set(each.status.nodes)) for group in (failed, others)
    ]
    candidates += [
        Trait(f"ran on node {node}", count, on_node[1][node], len(others))
        for node, count in on_node[0].most_common(1)
    ]
    covering = [each for each in candidates if each.failed >= _LEAST_COVERED * len(failed)]
    best = max(covering, key=lambda each: each.failed / len(failed) - each.others / len(others), default=None)
    # Each parameter and the node had two chances to look guilty.
    tries = 2 * (len(job.spec.parameters) + 1)
    return best if best and _chance(best, len(failed)) * tries <= _MOST_CHANCE else None


def _traits(parameter: Parameter, failed: Sequence[Trial], others: Sequence[Trial]) -> Iterator[Trait]:
    name = parameter.name
    groups = [[t.params[name] for t in group if name in t.params] for group in (failed, others)]
    if parameter.values:
        shown = [Counter(format_value(parameter.typed(value)) for value in group) for group in groups]
        for value, count in shown[0].most_common(1):
            yield Trait(f"have {name} = {scalar(value)}", count, shown[1][value], len(others))
    bad, good = (Counter(n for n in map(numeric, group) if n is not None) for group in groups)
    for sign, descending in (("≥", True), ("≤", False)):
        with_bad = with_good = 0
        for bound in sorted(bad.keys() | good.keys(), reverse=descending):
            with_bad, with_good = with_bad + bad[bound], with_good + good[bound]
            if bad[bound]:
                yield Trait(f"have {name} {sign} {number(bound, 4)}", with_bad, with_good, len(others))


def _chance(trait: Trait, failed: int) -> float:
    """Fisher's exact test: that as many of the failed trials have the trait, were it of no account."""

    def log_ways(among: int, chosen: int) -> float:
        return math.lgamma(among + 1) - math.lgamma(chosen + 1) - math.lgamma(among - chosen + 1)

    having, everyone = trait.failed + trait.others, failed + trait.all_others
    return sum(
        math.exp(
            log_ways(having, count) + log_ways(everyone - having, failed - count) - log_ways(everyone, failed)
        )
        for count in range(trait.failed, min(having, failed) + 1)
    )
