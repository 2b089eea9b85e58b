"""Fuzzes the SDK's endpoint, from a request's bytes to the status that would be stored."""

import asyncio
import json
import sys

import atheris
import orjson

with atheris.instrument_imports(include=["trialyard"]):
    from trialyard.api.status import TrialGroupStatus
    from trialyard.controllers.cpu_share import CpuShares
    from trialyard.controllers.pods import PodController
    from trialyard.controllers.queue import Queues
    from trialyard.controllers.sdk_sessions import Sessions
    from trialyard.controllers.store import Store
    from trialyard.manifests.definition import Access
    from trialyard.model.loading import load_job
    from trialyard.model.pods import PodView
    from trialyard.model.starting import ParamsDrawn
    from trialyard.model.usage import Totals
    from trialyard.model.warm_pods import PlacedInWarmPod
    from trialyard.reporting import protocol
    from trialyard.reporting.endpoint import parse_message
    from trialyard.reporting.tokens import Caller

protocol.LONG_POLL_SECONDS = 0
RULES = [
    {},
    {"asha": {}},
    {"asha": {"promotion": True}},
    {"median": {"minTrials": 1}},
    {"pbt": {"interval": 2}},
]
ODD = [
    None,
    True,
    -1,
    0,
    0.5,
    5e-324,
    1.7e308,
    -1.7e308,
    2**53,
    2**64,
    -(10**30),
    "NaN",
    "-Infinity",
    "",
    "\ud800",
    [],
    {},
]


def ignore(*_):
    pass


def two_running_trials(store, pods, data):
    spec = {
        "objective": {
            "metric": "m",
            "mode": "max",
            "summary": data.PickValueInList(["last", "best"]),
            "goal": 1e9,
        },
        "parameters": [{"name": "x", "type": "float", "min": 0, "max": 1}],
        "scheduler": data.PickValueInList(RULES),
        "maxTrials": 2,
        "maxSteps": 9,
        "trialTemplate": {"image": "i", "bundles": [{"cpu": 1}], "storage": {"claimName": "c"}},
    }
    metadata = {"namespace": "n", "name": "j", "uid": "u", "resourceVersion": "1", "generation": 1}
    item = {"metadata": {**metadata, "creationTimestamp": "2026-01-01T00:00:00Z"}, "spec": spec}
    job = store.workloads["u"] = load_job(item, pods.known, Access())
    for name in ("a", "b"):
        pod, trial = pods.known.expect("n", name), job.draw(1.0)
        pod.view = PodView(name, "u", "node", 30, False, None, None, True, None, None, None, False)
        store.apply_all(job, [ParamsDrawn(trial, {"x": 0.5}), PlacedInWarmPod(trial, pod)])
    return list(job.trials.values())


def request_for(trial, data):
    def maybe(value):
        return data.PickValueInList(ODD) if data.ConsumeIntInRange(0, 15) == 15 else value

    status, reports = trial.status, []
    for number in range(1, data.ConsumeIntInRange(1, 5)):
        metrics = {"m": maybe(data.ConsumeIntInRange(0, 9)), data.ConsumeUnicode(2): maybe(1)}
        report = {"seq": maybe(status.cursor.sequence + number), "step": maybe(data.ConsumeIntInRange(0, 10))}
        report |= {"metrics": maybe(metrics), "checkpoint": maybe("a1-t1-1"), "skipped": maybe(False)}
        report["verdict"] = maybe("continue" if data.ConsumeIntInRange(0, 5) == 5 else None)
        reports.append(maybe(report))
    turn = {
        "trial": maybe(trial.name),
        "attempt": maybe(1),
        "turn": maybe(status.cursor.turn),
        "reports": reports,
    }
    if data.ConsumeIntInRange(0, 5):
        return "report", {**turn, "waiting": maybe(True), "keepsVerdicts": data.ConsumeBool()}
    error = {"reason": maybe("Error"), "message": maybe("x")} if data.ConsumeBool() else None
    finished = {**turn, "error": error, "interrupted": maybe(False), "logTail": maybe(data.ConsumeUnicode(4))}
    return "next", {"reusable": maybe(True), "finished": maybe(finished)}


async def converse(data):
    # The trials have no TrialGroup, so a write lands at once.
    store = Store(None, None, Queues())
    pods = PodController(None, store, Totals(0, None), lambda namespace: False)
    trials, sessions = two_running_trials(store, pods, data), Sessions(store, pods, CpuShares(), ignore)

    async def write(trial):
        if trial.unstored:
            await store.write_trial(trial)

    store.queues.trials.start(write)
    while data.remaining_bytes():
        # A write brings the usage up to date, so none is left to happen beside the next request.
        for trial in trials:
            await write(trial)
        index = data.ConsumeIntInRange(0, 1)
        call, message = request_for(trials[index], data)
        body = json.dumps(message).encode()
        if data.ConsumeIntInRange(0, 20) == 20:
            cut = data.ConsumeIntInRange(0, len(body))
            body = body[:cut] + data.ConsumeBytes(4) + body[cut + 1 :]
        before, caller = [trial.status.to_json() for trial in trials], Caller("n", "ab"[index], "ab"[index])
        try:
            model = protocol.Batch if call == "report" else protocol.NextRequest
            json.loads((await getattr(sessions, call)(caller, parse_message(model, body))).model_dump_json())
        except protocol.Refused:
            assert trials[index].status.to_json() == before[index], "a refused request changed its trial"
        assert trials[1 - index].status.to_json() == before[1 - index], "a request changed another trial"
        stored = trials[index].status.to_json()
        assert TrialGroupStatus.model_validate(orjson.loads(orjson.dumps(stored))).to_json() == stored
    store.queues.trials.stop()


def one_input(raw):
    asyncio.run(converse(atheris.FuzzedDataProvider(raw)))


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
