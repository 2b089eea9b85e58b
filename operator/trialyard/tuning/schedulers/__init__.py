"""The tuning rules. Each is one file; this one picks among them."""

from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.schedulers.asha import StoppingAsha
from trialyard.tuning.schedulers.base import Scheduler
from trialyard.tuning.schedulers.median import MedianRule
from trialyard.tuning.schedulers.pbt import Pbt
from trialyard.tuning.schedulers.promotion import PromotionAsha
from trialyard.tuning.search.space import Space


def make_scheduler(spec: TuningJobSpec, seed: int = 0) -> Scheduler:
    rules, mode = spec.scheduler, spec.objective.mode
    if rules.asha and spec.max_steps:
        return (PromotionAsha if rules.asha.promotion else StoppingAsha)(rules.asha, mode, spec.max_steps)
    if rules.pbt and spec.max_steps:
        return Pbt(rules.pbt, mode, spec.max_steps, seed, Space(spec.parameters, spec.search.exclude))
    if rules.median:
        return MedianRule(rules.median, mode, spec.max_steps)
    return Scheduler()
