"""The tuning rules. Each is one file; this one picks among them."""

from trialyard.api.tuningjob import TuningJobSpec
from trialyard.tuning.schedulers.asha import StoppingAsha
from trialyard.tuning.schedulers.base import JobView, Scheduler
from trialyard.tuning.schedulers.median import MedianRule
from trialyard.tuning.schedulers.pbt import Pbt
from trialyard.tuning.schedulers.promotion import PromotionAsha
from trialyard.tuning.search.space import Space


def make_scheduler(spec: TuningJobSpec, seed: int = 0, job: JobView | None = None) -> Scheduler:
    rules, mode = spec.scheduler, spec.objective.mode
    if spec.search.algorithm == "auto" and spec.max_steps and job:
        from trialyard.tuning.schedulers.auto import AutoRule  # It imports its search, which imports this.

        return AutoRule(spec, job)
    if rules.asha and spec.max_steps:
        return (PromotionAsha if rules.asha.promotion else StoppingAsha)(rules.asha, mode, spec.max_steps)
    if rules.pbt and spec.max_steps:
        return Pbt(rules.pbt, mode, spec.max_steps, seed, Space(spec.parameters, spec.search.exclude))
    if rules.median:
        return MedianRule(rules.median, mode, spec.max_steps)
    return Scheduler()
