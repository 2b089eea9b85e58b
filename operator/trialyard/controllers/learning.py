"""Reads the jobs that `search.learnFrom` names, apart from every other pass."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from trialyard.api.status import Learned, Point
from trialyard.controllers.cpu_share import CpuShares
from trialyard.controllers.queue import WorkQueue
from trialyard.controllers.store import Store
from trialyard.kube.client import Api, ApiError
from trialyard.kube.kinds import TRIAL_GROUP
from trialyard.model import conditions, learning
from trialyard.model.changes import Changes
from trialyard.model.job import Job
from trialyard.model.trial import Trial
from trialyard.model.workload import Workload

# It looks only at the operator's memory.
_LOOK_AGAIN_SECONDS = 2.0


class Learner:
    def __init__(self, api: Api, store: Store, shares: CpuShares) -> None:
        self._api, self._store, self._shares = api, store, shares
        self.queue: WorkQueue[Job] = WorkQueue()
        store.listeners.append(self._follow)

    def start(self) -> None:
        self.queue.start(self._shares.charged(self._learn, lambda job: job.namespace))

    def _follow(self, workload: Workload, changes: Changes) -> None:
        if not (changes.check_workload and isinstance(workload, Job)):
            return
        if workload.must_learn or conditions.holding(workload.status.conditions, conditions.CANNOT_LEARN):
            self.queue.wake(workload)

    async def _learn(self, job: Job) -> None:
        if job.gone or job.end_decided:
            return
        if not job.must_learn:
            self._store.apply(job, learning.CannotLearn(None))
            return
        names = job.spec.search.learn_from
        jobs = {
            each.definition.name: each
            for each in self._store.workloads.values()
            if each.namespace == job.namespace and isinstance(each, Job) and not each.orphaned
        }
        if problem := learning.problem(job, jobs):
            self._store.apply(job, learning.CannotLearn(problem))
            self.queue.wake(job, _LOOK_AGAIN_SECONDS)
            return
        sources, described, seen = [jobs[name] for name in dict.fromkeys(names)], [], []
        for source in sources:
            trials = learning.chosen(source, learning.MOST_TRIALS // len(sources))
            described.append(learning.describe(job, source, trials))
            seen.append([learning.observed(job, each, await self._history(each)) for each in trials])
        best_first = [each for row in zip_longest(*seen) for each in row if each]
        packed = await self._shares.of_namespace(job.namespace).in_thread(
            partial(learning.packed, best_first)
        )
        if names == job.spec.search.learn_from:
            self._store.apply(job, learning.EarlierJobsRead(Learned(jobs=described, trials=packed)))

    async def _history(self, trial: Trial) -> Sequence[Point]:
        """An ended trial's is no longer in memory."""
        if trial.status.history or trial.deleted:
            return trial.status.history
        try:
            item = await self._api.get(TRIAL_GROUP, trial.workload.namespace, trial.name)
        except ApiError as error:
            if error.status != 404:
                raise
            return []
        return [Point.model_validate(each) for each in item.get("status", {}).get("history", ())]
