"""PBT's family: which member trained the winner's weights when, and under which parameters."""

from collections.abc import Mapping
from dataclasses import dataclass

from trialyard.api.base import Params
from trialyard.api.status import Step
from trialyard.results.job import Trial


@dataclass(frozen=True, slots=True)
class Segment:
    """The steps after `start` up to `end`, which one member trained under one set of parameters."""

    trial: str
    start: Step
    end: Step
    params: Params
    value: float | None = None
    donor: str | None = None


@dataclass(frozen=True, slots=True)
class Schedule:
    segments: list[Segment]
    # False where a donor was deleted, or a long lineage has lost its oldest entries.
    complete: bool


def segments_of(trial: Trial) -> list[Segment]:
    """A member's life, replacement by replacement, each with the value that it came to."""
    status = trial.status
    starts: list[tuple[Step, Params, str | None]] = [(e.step, e.params, e.donor) for e in status.lineage]
    ends = [(e.step if e.left_at is None else e.left_at, e.left_value) for e in status.lineage]
    ends.append((status.step or 0, status.history[-1].value if status.history else status.value))
    if status.exploits <= len(status.lineage):
        starts.insert(0, (0, trial.first_params, None))
    else:
        del ends[0]
    return [
        Segment(trial.name, start, max(start, end), params, value, donor)
        for (start, params, donor), (end, value) in zip(starts, ends, strict=True)
    ]


def schedule_of(winner: Trial, members: Mapping[str, Trial]) -> Schedule:
    """Follows the winner's weights back from donor to donor. The result runs forwards."""
    peak = winner.status.peak
    exploits, end = (peak.exploits, peak.step) if peak else (winner.status.exploits, winner.status.step or 0)
    member: Trial | None = winner
    found: list[Segment] = []
    visited: set[tuple[str, int]] = set()
    while member and (member.name, exploits) not in visited:
        visited.add((member.name, exploits))
        if exploits == 0:
            found.append(Segment(member.name, 0, end, member.first_params))
            return _forwards(found, complete=True)
        lineage = member.status.lineage
        position = exploits - 1 - (member.status.exploits - len(lineage))
        if not 0 <= position < len(lineage):
            break
        exploit = lineage[position]
        found.append(Segment(member.name, exploit.step, end, exploit.params, donor=exploit.donor))
        member, exploits, end = members.get(exploit.donor), exploit.donor_exploits, exploit.step
    return _forwards(found, complete=False)


def _forwards(backwards: list[Segment], *, complete: bool) -> Schedule:
    return Schedule([segment for segment in reversed(backwards) if segment.end > segment.start], complete)
