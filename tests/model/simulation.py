"""A job with no cluster: stored objects, pods and programs, which outlive the operator's memory.

Each method is one small thing that can happen, so a test can order them as it likes.
"""

import copy
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from trialyard.api.status import TrialGroupStatus
from trialyard.api.times import stamp
from trialyard.checkpoints.cleanup import Cleanup
from trialyard.checkpoints.references import names_to_keep
from trialyard.controllers.sdk_sessions import action_for, assignment_for
from trialyard.manifests.definition import Access
from trialyard.manifests.seeds import trial_seed
from trialyard.model import (
    identity,
    loading,
    retries,
    table,
    trial_checks,
    turns,
    usage,
    workload_checks,
    writes,
)
from trialyard.model.clock import Clock
from trialyard.model.endings import SaveChecked
from trialyard.model.job_status import StatusRefreshed, Swept
from trialyard.model.leaving import Deleted
from trialyard.model.log_reports import LogEnded, LogReported
from trialyard.model.pods import Exit, Pods, PodView
from trialyard.model.restart import AllLoaded
from trialyard.model.starting import GroupCreated, ParamsDrawn, PodCreated, RoomGiven
from trialyard.model.trial import Report
from trialyard.model.warm_pods import PodIdle, PodRetired, Removed
from trialyard.placement.shape import Slot
from trialyard.tuning.search.added import split_added

MAX_STEPS = 6
BEGINNING = 1_700_000_000.0


def score(x, step):
    return round(random.Random(f"{x}/{step}").random(), 3)


@dataclass
class Process:
    """A pod and its program. With the SDK it keeps each report, and its verdict, until that is stored."""

    view: PodView
    trial: str
    x: float
    seed: int
    step: int = 0
    log: list = field(default_factory=list)
    turn: object = None
    reports: list = field(default_factory=list)
    stored: int = 0
    action: str = "continue"
    decide_at: float | None = None
    waiting: bool = False
    signalled: bool = False

    @property
    def alive(self):
        return self.view.started and not self.view.over

    def exit(self, code):
        self.view = replace(self.view, exit=Exit("trial", code, "", ""))


class Simulation:
    namespace = "n"
    max_steps = MAX_STEPS

    def __init__(self, sdk=True, room=2, template=None, **spec):
        self.sdk, self.room, self.now = sdk, room, BEGINNING
        metadata = {"namespace": self.namespace, "name": "job", "uid": "uid", "generation": 1}
        template = {"image": "i", "bundles": [{"cpu": 1}], "storage": {"claimName": "c"}, **(template or {})}
        self.item = {
            "metadata": {**metadata, "creationTimestamp": stamp(self.now)},
            "spec": {
                "objective": {"metric": "score", "mode": "max"},
                "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
                "maxTrials": 4,
                "maxSteps": MAX_STEPS,
                "trialTemplate": template,
                **spec,
            },
        }
        self.groups, self.processes, self.tidied = {}, {}, {}
        # The step that each checkpoint on the volume holds, and its score.
        self.volume = {}
        # By trial: every (step, value) that a program reported, and those that were answered "go on".
        self.reported, self.went_on = defaultdict(set), defaultdict(set)
        self.score = score
        # What a seed adds to a point's score, the other metrics of a step, and each trial's steps in all.
        self.luck, self.measure, self.trained = lambda x, seed: 0, lambda x, step: {}, Counter()
        self.restart()
        self.write_job()

    # The operator

    def restart(self):
        self.pods, self.cleanup = Pods(), Cleanup()
        self.job = job = loading.load_job(copy.deepcopy(self.item), self.pods, Access(), bool(self.groups))
        for name, group in self.groups.items():
            self.apply(loading.load_trial(job, job.index_of(name), copy.deepcopy(group)))
        for name in self.processes:
            self.observe(name)
        self.apply(AllLoaded())
        for pod in self.pods.values():
            pod.kept = self.sdk and job.reuses_pods and pod.usable and not pod.trials

    def apply(self, event):
        changes = table.apply(self.job, event, self.now)
        for pod, warm in changes.warm.items():
            pod.to_delete, pod.kept = not warm, warm
        return changes

    def observe(self, name):
        pod, process = self.pods.expect(self.namespace, name), self.processes.get(name)
        pod.view, pod.gone = process.view if process else pod.view, process is None
        pod.exited_first = bool(process and process.view.exit and not process.signalled)
        if pod.gone:
            del self.pods[self.namespace, name]
        if not pod.usable:
            self.apply(PodRetired(pod))

    def plan(self):
        job = self.job
        if job.startable() and job.warm:
            self.apply(RoomGiven(pod=next(iter(job.warm))))
        elif job.startable() and job.holding < self.room:
            self.apply(RoomGiven((Slot(0, 0, "node"),)))

    def decide(self, trial):
        if trial.withdrawn:
            self.groups.pop(trial.name, None)
            self.apply(Removed(trial))
            return
        if trial.needs_group:
            params = trial.status.params or self.job.search.draw(trial.index, self.job.take_observations())
            metadata = {"name": trial.name, "uid": trial.name}
            self.groups[trial.name] = {"metadata": metadata, "spec": {"params": params}}
            self.apply(ParamsDrawn(trial, params))
            self.apply(GroupCreated(trial, trial.name))
        for event in trial_checks.due(trial, Clock(self.now), "5m"):
            self.apply(event)

    def write(self, trial):
        if trial.unstored and not trial.needs_group:
            if writes.job_goes_first(trial):
                self.write_job()
            stored = writes.snapshot(trial, self.now)
            if trial.name in self.groups:
                self.groups[trial.name]["status"] = trial.status.to_json()
            self.apply(writes.TrialWritten(trial, stored))

    def act(self, trial):
        if not trial.settled:
            return
        for pod in trial.released:
            pod.trials.remove(trial)
        trial.released = ()
        if attempt := trial.attempt:
            for pod, _ in trial_checks.pods_to_delete(trial, attempt, Clock(self.now)):
                pod.to_delete = True
            for name in list(attempt.uncreated) if trial.uid and not trial.status.leaving else ():
                view = PodView(
                    name, self.job.uid, "node", 30, False, None, None, False, None, None, None, False, "node"
                )
                seed = trial_seed(self.job.seed, trial.index)
                self.processes.setdefault(name, Process(view, trial.name, trial.status.params["x"], seed))
                self.apply(PodCreated(trial, name))
                self.observe(name)

    def delete_pods(self):
        for pod in list(self.pods.values()):
            unwanted = pod.to_delete or not (pod.trials or pod.kept)
            if unwanted and all(trial.settled for trial in pod.trials) and pod.name in self.processes:
                self.evict(pod.name)

    def answer_job(self):
        job, clock = self.job, Clock(self.now)
        if work := job.scheduler.slow_work():
            work()
        stored = {
            each.name: self.groups[each.name].get("status")
            for each in retries.wanted(job) or ()
            if not each.unstored
        }
        self.apply(
            retries.RetryDue({name: TrialGroupStatus.model_validate(each) for name, each in stored.items()})
        )
        for event in workload_checks.due(job, clock, None):
            self.apply(event)

    def check_job(self):
        self.answer_job()
        job, clock = self.job, Clock(self.now)
        if (removals := self.cleanup.due(job, clock)) is not None:
            for removal in removals.values():
                self._remove(removal.trial, removal.keep, (removal.through_attempt + 1,))
            self.cleanup.ended(removals, True, self.now)
            self.apply(SaveChecked(next(iter(removals)), empty=False) if removals else Swept())
        self.write_job()

    def write_job(self):
        self.apply(StatusRefreshed())
        if self.job.status.to_json() != self.item.get("status") or usage.stale_at(self.job) <= self.now:
            self.apply(usage.UsageCounted())
        self.item["status"] = self.job.status.to_json()
        self.item["metadata"]["annotations"] = {k: v for k, v in identity.annotations(self.job).items() if v}
        self.apply(writes.job_snapshot(self.job))

    def read_log(self, trial):
        pod = trial.pod_to_follow()
        if pod is None or trial.attempt.log_read:
            return
        process = self.processes.get(pod.name)
        for number, (step, value) in enumerate(process.log if process else (), 1):
            overrun = trial.attempt.overrun
            if step > overrun[-1].step if overrun else number > trial.status.cursor.log_lines:
                report = Report(step, value, self.measure(process.x, step))
                self.apply(LogReported(trial, report, True, True, ("time", number)))
        if pod.over:
            self.apply(LogEnded(trial, ""))

    # The cluster and its users

    def evict(self, name):
        del self.processes[name]
        self.observe(name)

    def delete_group(self, name):
        self.tidied[name] = self.groups.pop(name)
        self.apply(Deleted(self.job.trial_named(name)))

    def restore(self, statuses=True):
        """From a backup, into a new cluster with the same volume."""
        self.processes.clear()
        self.item["metadata"]["uid"] += "+"
        for item in () if statuses else (self.item, *self.groups.values()):
            item.pop("status", None)
        self.restart()

    def edit(self, **spec):
        self.item["spec"] |= spec
        self.item["metadata"]["generation"] += 1
        written, appended = split_added(self.item["spec"], self.job.status.starting_points)
        edited = type(self.job.spec).model_validate(written)
        self.apply(workload_checks.SpecChanged(self.item["metadata"]["generation"], edited, appended))

    # The programs

    def run(self, name):
        """The pod starts, trains a step, or exits."""
        process = self.processes[name]
        if not process.view.started:
            process.view = replace(process.view, started=True)
        elif process.alive and not self.sdk:
            process.step += 1
            if process.step > self.max_steps:
                process.exit(0)
            else:
                process.log.append((process.step, self._step_value(process, process.trial)))
                self.reported[process.trial].add(process.log[-1])
        elif process.alive and process.turn and not (process.waiting or self._turn_is_over(process)):
            self._train(process)
        self.observe(name)

    def give_up_waiting(self, name):
        """No answer has come, so the program trains on."""
        process = self.processes[name]
        process.waiting, process.decide_at = False, None if process.waiting else process.decide_at

    def ask(self, name):
        """The SDK sends one request, with all that it does not know to be stored."""
        process, pod = self.processes[name], self.pods[self.namespace, name]
        if not (self.sdk and process.alive):
            return
        trial = self._send(process, pod) if process.turn else None
        if process.turn is None or (self._turn_is_over(process) and not process.waiting):
            self._next(process, pod, trial)
        elif trial is None:
            process.action, process.waiting = "stop", False
        elif trial.settled or not trial.status.leaving:
            self._receipt(process, trial)

    def send_some(self, name):
        """The first of several batches."""
        process = self.processes[name]
        if process.alive and process.turn:
            self._send(process, self.pods["n", name], len(process.reports) - 1)

    def _step_value(self, process, trial):
        self.trained[trial] += 1
        return self.score(process.x, process.step) + self.luck(process.x, process.seed)

    def _turn_is_over(self, process):
        saved = not process.reports or process.reports[-1]["checkpoint"]
        return (
            process.step >= self.max_steps
            or process.action == "stop"
            or (process.action == "pause" and saved)
        )

    def _train(self, process):
        turn, process.step = process.turn, process.step + 1
        value, checkpoint = self._step_value(process, turn.trial), None
        process.waiting = process.decide_at is not None and process.step >= process.decide_at
        if (
            (process.waiting and (turn.save_at_decision or turn.may_pause))
            or process.action == "pause"
            or process.step == self.max_steps
        ):
            checkpoint = f"a{turn.attempt}-t{turn.turn}-{len(process.reports) + 1}"
            self.volume[f"{turn.checkpoint_dir}/{checkpoint}"] = process.step, value
        process.reports.append({"step": process.step, "value": value, "checkpoint": checkpoint})
        self.reported[turn.trial].add((process.step, value))

    def _send(self, process, pod, most=None):
        turn = process.turn
        if behind := turns.trial_in_turn(pod, turn.trial, turn.attempt, turn.turn - 1):
            self.apply(turns.RestartedInPod(behind))
        trial = turns.trial_in_turn(pod, turn.trial, turn.attempt, turn.turn)
        for number, sent in enumerate(process.reports[:most] if trial else (), 1):
            waits = process.waiting and number == len(process.reports)
            metrics = {"score": sent["value"], **self.measure(process.x, sent["step"])}
            report = sent["step"], metrics, sent["checkpoint"], waits, "verdict" in sent
            if number > process.stored:
                save_seconds = 0 if turn.may_pause and sent["checkpoint"] else None
                self.apply(turns.SdkReported(trial, number, *report, save_seconds))
        return trial

    def _receipt(self, process, trial):
        turn, action = process.turn, action_for(trial.status.leaving)
        if trial.stored.position[:2] == (turn.attempt, turn.turn):
            process.stored = trial.stored.position[2]
        if process.waiting and action == "continue":
            process.reports[-1]["verdict"] = action
            self.went_on[trial.name].add((turn.attempt, process.step))
        process.action = process.action if action == "continue" else action
        process.waiting, process.decide_at = False, trial.scheduler.next_decision(trial)
        if not trial.status.leaving:
            self._remove(trial.name, names_to_keep(trial), (turn.attempt, turn.turn, process.stored + 1))

    def _next(self, process, pod, finished):
        if finished:
            self.apply(turns.TurnEnded(finished, pod, reusable=self.job.reuses_pods))
        if finished and pod.to_delete:
            self.evict(pod.name)
            return
        if process.turn and not self.job.reuses_pods:
            for trial in pod.trials:
                self.write(trial)
            process.exit(0)
            self.observe(pod.name)
            return
        if not all(trial.settled for trial in pod.trials):
            return
        new_process, process.turn = process.turn is None and not process.reports, None
        trial = turns.trial_on(pod)
        if trial is None and self.job.reuses_pods and pod.usable and pod not in self.job.warm:
            self.apply(PodIdle(pod))
        elif trial and trial.status.leaving:
            process.exit(0)
            self.observe(pod.name)
        elif trial:
            self.apply(turns.TurnAsked(trial, pod, new_process))
            if trial.settled:
                self._begin(process, assignment_for(trial))

    def _begin(self, process, turn):
        if turn.restore:
            assert self.volume[turn.restore][0] == turn.start_step, "a trial resumes from what is gone"
        process.turn, process.x, process.step = turn, turn.params["x"], turn.start_step
        process.reports, process.stored, process.action, process.seed = [], 0, "continue", turn.seed
        process.decide_at, process.waiting = turn.decide_at, False

    def _remove(self, trial, keep, before):
        for path in list(self.volume):
            *_, folder, name = path.split("/")
            number = tuple(int(part.lstrip("at")) for part in name.split("-"))
            if folder == trial and name not in keep and number < before:
                del self.volume[path]

    # Whole rounds

    def round(self):
        self.now += 1
        self.plan()
        for trial in list(self.job.trials.values()):
            for step in (self.read_log, self.decide, self.write, self.act):
                step(trial)
        for name in list(self.processes):
            self.run(name)
            self.ask(name)
        self.delete_pods()
        self.check_job()

    def until(self, condition):
        for _ in range(600):
            if condition():
                return self.item["status"]
            self.round()
        raise AssertionError(f"it is stuck at {self.item['status']}, with {self.statuses()}")

    def finish(self):
        def is_done():
            status, generation = self.item.get("status", {}), self.item["metadata"]["generation"]
            answered = status.get("observedGeneration") == generation and retries.wanted(self.job) is None
            return answered and status["swept"] and self.job.finished

        return self.until(is_done)

    def statuses(self):
        """As they are stored, or last were."""
        return {name: group.get("status", {}) for name, group in (self.tidied | self.groups).items()}
