"""Population based training: the weakest members take over from the strongest, and explore."""

import math
import random
from bisect import bisect_left, insort
from collections.abc import Sequence
from fractions import Fraction
from itertools import islice

from trialyard.api.reasons import TrialReason
from trialyard.api.status import Rung, Step
from trialyard.api.tuning import PbtSpec
from trialyard.tuning.schedulers.base import (
    GO_ON,
    Decision,
    Mode,
    Restart,
    Scheduler,
    TrialView,
    Verdict,
    rank_key,
    show,
)
from trialyard.tuning.schedulers.rungs import as_step, exact
from trialyard.tuning.search.explore import explore
from trialyard.tuning.search.space import Space

# Whether it has no value, whether it breaks a constraint, its rank key, and its index. Lower is better.
_Score = tuple[bool, bool, float, int]

_TAKE_TURNS = Verdict(
    Decision.CONTINUE, TrialReason.TAKING_TURNS, "the population is larger than the room", yields=True
)
_RELEASE = Verdict(Decision.CONTINUE, TrialReason.RELEASED, "every member has reached the barrier")


class Pbt(Scheduler):
    """A member's one rung is its latest interval, and its score there."""

    needs_checkpoints = True
    takes_turns = True

    def __init__(self, spec: PbtSpec, mode: Mode, max_steps: int, seed: int, space: Space) -> None:
        self._spec = spec
        self._mode: Mode = mode
        self._max_steps = max_steps
        self._seed = seed
        self._space = space
        # As a fraction, since 0.07 * 100 rounds up to 8 in floats.
        self._quantile = Fraction(str(spec.quantile))
        self._interval = exact(spec.interval)
        self._members: dict[int, TrialView] = {}
        self._scores: dict[int, _Score] = {}
        self._ranking: list[_Score] = []

    def adopt(self, trial: TrialView) -> None:
        self.moved(trial)

    def moved(self, trial: TrialView) -> None:
        if score := self._scores.pop(trial.index, None):
            del self._ranking[bisect_left(self._ranking, score)]
            del self._members[trial.index]
        if trial.rungs and not trial.status.phase.ended:
            rung = trial.rungs[-1]
            score = rung.value is None, bool(rung.broken), rank_key(rung.value, self._mode), trial.index
            self._members[trial.index], self._scores[trial.index] = trial, score
            insort(self._ranking, score)

    def next_decision(self, trial: TrialView) -> Step | None:
        due = as_step((self._intervals_done(trial) + 1) * self._interval)
        return due if due < self._max_steps else None

    def judge(self, trial: TrialView, step: Step, value: float | None, late: bool = False) -> Verdict:
        self._score(trial, Rung(step=step, value=value, broken=trial.broken or None))
        if late or step >= self._max_steps:
            return GO_ON
        if self._spec.synchronous:
            return Verdict(
                Decision.PAUSE, TrialReason.AT_BARRIER, f"waiting for the other members to reach step {step}"
            )
        return self._exploit_if_weak(trial, self._ranking) or _TAKE_TURNS

    def settle(self) -> list[tuple[TrialView, Verdict]]:
        """The barrier. It waits for no member that has ended, and lets stragglers catch up first."""
        paused = [member for member in self._members.values() if member.paused_by_rule]
        behind = min(map(self._intervals_done, paused), default=0)
        cohort = [member for member in paused if self._intervals_done(member) == behind]
        ranking = sorted(self._scores[member.index] for member in cohort)
        return [(member, self._exploit_if_weak(member, ranking) or _RELEASE) for member in cohort]

    def _intervals_done(self, trial: TrialView) -> int:
        return exact(trial.rungs[-1].step) // self._interval if trial.rungs else 0

    def _score(self, trial: TrialView, rung: Rung) -> None:
        trial.rungs = [rung]
        self.moved(trial)

    def _exploit_if_weak(self, trial: TrialView, ranking: Sequence[_Score]) -> Verdict | None:
        score, rung = self._scores[trial.index], trial.rungs[-1]
        share = min(math.ceil(self._quantile * len(ranking)), len(ranking) // 2)
        if bisect_left(ranking, score) < len(ranking) - share and rung.value is not None:
            return None
        above = ranking[: len(ranking) - share]
        stronger = (self._members[index] for *_, key, index in above if key < math.inf)
        donors = list(islice(filter(self._can_give, stronger), share))
        if not donors:
            return None
        rng = random.Random(f"{self._seed}/{trial.index}/{trial.status.exploits}/{rung.step}")
        donor = rng.choice(donors)
        assert donor.status.checkpoint and donor.status.params is not None
        donor_value = donor.rungs[-1].value
        self._score(trial, donor.rungs[-1].model_copy(update={"step": donor.status.checkpoint.step}))
        message = (
            f"at step {rung.step} its value was {show(rung.value)}; "
            f"it takes over from {donor.name} ({show(donor_value)})"
        )
        params = explore(self._space, donor.status.params, self._spec.resample_probability, rng)
        restart = Restart(donor, donor.status.checkpoint, params)
        return Verdict(Decision.RESTART, TrialReason.EXPLOIT, message, restart)

    def _can_give(self, member: TrialView) -> bool:
        """It needs a checkpoint of its own, made under its present parameters, with steps left to train."""
        checkpoint, lineage = member.status.checkpoint, member.status.lineage
        return (
            checkpoint is not None
            and (lineage[-1].step if lineage else -1) < checkpoint.step < self._max_steps
        )
