"""Parameter spaces, and the algorithms that draw points from them."""

from trialyard.api.fields import MAX_TRIALS
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.search.base import Observation, Search, SpaceError
from trialyard.tuning.search.grid import GridSearch
from trialyard.tuning.search.random_search import RandomSearch
from trialyard.tuning.search.sobol import SobolSearch
from trialyard.tuning.search.space import Space
from trialyard.tuning.search.starts import starting_points
from trialyard.tuning.search.tpe import TpeSearch

__all__ = ["Observation", "Search", "SpaceError", "make_search"]


def make_search(spec: TuningJobSpec, seed: int) -> Search:
    space = Space(spec.parameters, spec.search.exclude)
    starts = starting_points(space, spec.search.start_with, seed)
    match spec.search.algorithm:
        case "auto":
            from trialyard.tuning.search.auto import AutoSearch  # It imports the rules, which import this.

            return AutoSearch(space, starts, seed, spec)
        case "cmaes":
            from trialyard.tuning.search.cma import CmaSearch

            return CmaSearch(space, starts, seed, spec)
        case "sobol":
            return SobolSearch(space, starts, seed)
        case "random":
            return RandomSearch(space, starts, seed)
        case "tpe":
            others = [each.mode == "max" for each in spec.objective.others]
            return TpeSearch(space, starts, seed, maximize=spec.objective.mode == "max", others=others)
        case "grid":
            grid = GridSearch(space, starts)
            if not (spec.max_trials or spec.max_total_steps) and (grid.size or 0) > MAX_TRIALS:
                raise SpaceError(
                    f"the grid has more points than the limit of {MAX_TRIALS:,} trials a job; "
                    "make it coarser, or set maxTrials"
                )
            return grid
