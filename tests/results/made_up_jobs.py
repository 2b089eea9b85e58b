"""Stored jobs and trials, made up, for what a real job cannot show in a test's time."""

import heapq
import math
import random

from trialyard.api.names import API_VERSION, CONFIRMS_LABEL, JOB_LABEL
from trialyard.api.status import Point, TrialGroupStatus
from trialyard.api.times import stamp
from trialyard.results.job import Job, Trial
from trialyard.tuning.schedulers import make_scheduler
from trialyard.tuning.schedulers.base import TrialView
from trialyard.tuning.search import make_search

CREATED = 1_800_000_000
SPEC = {
    "objective": {"metric": "accuracy", "mode": "max"},
    "parameters": [
        {"name": "lr", "type": "float", "min": 1e-4, "max": 0.1, "log": True},
        {"name": "layers", "type": "int", "min": 1, "max": 8},
        {"name": "optimizer", "type": "choice", "values": ["sgd", "adam"]},
        {
            "name": "momentum",
            "type": "float",
            "min": 0,
            "max": 1,
            "when": {"parameter": "optimizer", "values": ["sgd"]},
        },
    ],
    "maxTrials": 100,
    "maxSteps": 27,
    "trialTemplate": {"image": "train:1", "command": ["train", "--lr=${params.lr}"], "bundles": [{"cpu": 1}]},
}


def job(status=None, **spec):
    metadata = {
        "name": "job",
        "namespace": "team",
        "uid": "u",
        "creationTimestamp": stamp(CREATED),
        "generation": 1,
    }
    return Job.read(
        {"metadata": metadata, "spec": SPEC | spec, "status": {"observedGeneration": 1, **(status or {})}}
    )


def trial(number, first_params=None, confirms=None, **status):
    owner = {"apiVersion": API_VERSION, "kind": "TuningJob", "name": "job", "uid": "u"}
    metadata = {"name": f"job-{number}", "labels": {JOB_LABEL: "job"}, "ownerReferences": [owner]}
    metadata["labels"] |= {CONFIRMS_LABEL: confirms} if confirms else {}
    return Trial.read({"metadata": metadata, "spec": {"params": first_params}, "status": status})


def steady(params, step, rng):
    """Only lr matters, and a trial that starts well ends well."""
    return (1 - 0.1 * (math.log10(params["lr"]) + 2) ** 2) * step / (step + 1) + rng.gauss(0, 0.001)


def slow_starters_win(params, step, rng):
    speed = (math.log10(params["lr"]) + 4) / 3
    return speed * 0.3 if step == 1 else 1 - speed / 2 - 1 / (step + 5) + rng.gauss(0, 0.001)


def asha_job(count, curve=steady, nodes=4, slots=4):
    """A finished job whose trials the real search drew and the real ASHA judged."""
    spec = {"maxTrials": count, "scheduler": {"asha": {}}}
    parsed, rng = job(**spec).spec, random.Random(1)
    search, scheduler = make_search(parsed, 1), make_scheduler(parsed)
    free = [(0.0, slot) for slot in range(nodes * slots)]
    trials = []
    for number in range(count):
        params, entrant = search.draw(number), TrialView(f"job-{number}", number, TrialGroupStatus())
        scheduler.adopt(entrant)
        status, outcome = entrant.status, {"phase": "Succeeded"}
        for step in range(1, 28):
            status.step, status.value = step, curve(params, step, rng)
            status.history.append(Point(step=step, value=status.value))
            if scheduler.judge(entrant, step, status.value).decision == "stop":
                outcome = {"phase": "Stopped", "reason": "EarlyStopped"}
                break
        status.rungs = entrant.rungs
        placed, slot = heapq.heappop(free)
        ended = placed + 1 + 2 * status.step
        heapq.heappush(free, (ended + rng.random(), slot))
        times = {
            "queuedAt": max(0, placed - 1),
            "placedAt": placed,
            "startedAt": placed + 1,
            "endedAt": ended,
        }
        attempt = {"attempt": 1, "nodes": [f"node-{slot % nodes}"]} | {
            k: stamp(CREATED + t) for k, t in times.items()
        }
        trials.append(trial(number, params, **status.to_json() | outcome | {"attempts": [attempt]}))
    best = max(trials, key=lambda each: each.status.value)
    stopped = sum(each.status.phase == "Stopped" for each in trials)
    status = {
        "phase": "Succeeded",
        "done": count,
        "total": count,
        "fitsAtOnce": nodes * slots,
        "trials": {"stopped": stopped, "succeeded": count - stopped},
        "best": {
            "trial": best.name,
            "value": best.status.value,
            "step": best.status.step,
            "params": best.params,
        },
        "startTime": stamp(CREATED),
        "completionTime": stamp(CREATED + max(free)[0]),
    }
    return job(status, **spec), trials
