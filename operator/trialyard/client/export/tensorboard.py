"""A folder of TensorBoard's event files: one for the job, and one for each trial under it."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from trialyard.api.placeholders import format_value
from trialyard.results.runs import BEST_TAG, Run, Runs, safe_name

_OURS = "events.out.tfevents.*.trialyard.*"


class TensorBoard:
    def __init__(self, folder: Path) -> None:
        self._folder, self.where = folder, str(folder)

    def write(self, runs: Runs) -> int:
        job, scale = self._folder / f"{_file_name(runs.parent)}-{runs.key[:6]}", runs.step_scale
        folders = {job: runs.parent} | {job / _file_name(run): run for run in runs.trials.values()}
        return sum(_write(folder, run, scale) for folder, run in folders.items())


def _file_name(run: Run) -> str:
    return safe_name(run.name.replace("/", "?"))


def _write(folder: Path, run: Run, scale: int) -> bool:
    """A run that has changed gets a new file, whole, in place of its old one."""
    folder.mkdir(parents=True, exist_ok=True)
    old, ending = sorted(folder.glob(_OURS)), f".trialyard.{run.digest}-{scale}"
    changed = not (old and (run.partial or old[-1].name.endswith(ending)))
    if changed:
        # TensorBoard reads every file that has `tfevents` in its name.
        unfinished = folder / ".unfinished"
        with unfinished.open("wb") as file:
            writer = RecordWriter(file)
            for event in _events(run, scale, f"{folder.parent.name}/{folder.name}"):
                writer.write(Event(wall_time=run.started, **event).SerializeToString())
        old.append(unfinished.replace(folder / f"events.out.tfevents.{time.time_ns()}{ending}"))
    for path in old[:-1]:
        path.unlink()
    return changed


def _events(run: Run, scale: int, group: str) -> Iterator[dict[str, Any]]:
    yield {"file_version": "brain.Event:2"}
    # With this a TensorBoard that is running forgets what the old file held.
    yield {"session_log": SessionLog(status=SessionLog.START)}
    state = json.dumps({key: value for key, value in run.tags.items() if value}, indent=2)
    # Indented, so that Markdown leaves it as it is.
    yield {"summary": text_pb("trialyard/state", "    " + state.replace("\n", "\n    "))}
    if run.params:
        plain = (bool, int, float, str)
        params = {name: v if isinstance(v, plain) else format_value(v) for name, v in run.params.items()}
        yield {"summary": hparams_pb(params, trial_id=group, start_time_secs=run.started)}
    if run.params and run.ended:
        status = api_pb2.STATUS_FAILURE if run.phase == "Failed" else api_pb2.STATUS_SUCCESS
        end = plugin_data_pb2.SessionEndInfo(status=status, end_time_secs=run.ended)
        data = metadata.create_summary_metadata(plugin_data_pb2.HParamsPluginData(session_end_info=end))
        value = Summary.Value(tag=metadata.SESSION_END_INFO_TAG, metadata=data, tensor=metadata.NULL_TENSOR)
        yield {"summary": Summary(value=[value])}
    curves = run.points(scale)
    if BEST_TAG in run.tags:
        curves["trialyard/best"] = {0: float(run.tags[BEST_TAG] == "true")}
    points = sorted((step, name, number) for name, curve in curves.items() for step, number in curve.items())
    for step, name, number in points:
        yield {"step": step, "summary": Summary(value=[Summary.Value(tag=name, simple_value=number)])}
