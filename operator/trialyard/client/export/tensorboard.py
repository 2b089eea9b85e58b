"""A folder of TensorBoard's event files: one for the job, and one for each trial under it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from trialyard.api.placeholders import format_value
from trialyard.results.runs import BEST_TAG, Run, Runs, safe_name

_FILE = "events.out.tfevents.trialyard"
# A record's length and two checksums.
_FRAME_BYTES = 16


class TensorBoard:
    def __init__(self, folder: Path) -> None:
        self._folder, self.where = folder, str(folder)
        self._written: dict[Path, tuple[str, int]] = {}

    def write(self, runs: Runs) -> int:
        job, scale = self._folder / f"{_file_name(runs.parent)}-{runs.key[:6]}", runs.step_scale
        folders = {job: runs.parent} | {job / _file_name(run): run for run in runs.trials.values()}
        changed = 0
        for folder, run in folders.items():
            if self._written.get(folder) != (run.digest, scale):
                changed += _write(folder, run, scale)
                self._written[folder] = run.digest, scale
        return changed


def _file_name(run: Run) -> str:
    return safe_name(run.name.replace("/", "?"))


def _write(folder: Path, run: Run, scale: int) -> bool:
    """Appends, since a TensorBoard that is running never gets past a file that has gone."""
    folder.mkdir(parents=True, exist_ok=True)
    held, length = _read(folder / _FILE)
    if held and run.partial:
        return False
    wanted = [Event(wall_time=run.started, **each) for each in _events(run, scale, folder)]
    new = [event for event in wanted if _key(event) not in held]
    if not held or any(held.get(_key(event), _value(event)) != _value(event) for event in wanted):
        # A new session makes TensorBoard forget the one before.
        start = SessionLog(status=SessionLog.START)
        new = [Event(file_version="brain.Event:2"), Event(session_log=start), *wanted]
    with (folder / _FILE).open("ab") as file:
        file.truncate(length)
        writer = RecordWriter(file)
        for event in new:
            writer.write(event.SerializeToString())
    return bool(new)


def _read(path: Path) -> tuple[dict[tuple[str, int], bytes], int]:
    """What its last session holds, and where its last whole record ends."""
    held: dict[tuple[str, int], bytes] = {}
    length = 0
    for record in RawEventFileLoader(str(path)).Load() if path.exists() else ():
        event, length = Event.FromString(record), length + len(record) + _FRAME_BYTES
        if event.HasField("session_log"):
            held = {}
        elif event.summary.value:
            held[_key(event)] = _value(event)
    return held, length


def _key(event: Any) -> tuple[str, int]:
    return event.summary.value[0].tag, event.step


def _value(event: Any) -> bytes:
    summary = event.summary.value[0]
    # The bytes of the parameters' map come in no fixed order.
    if summary.tag == metadata.SESSION_START_INFO_TAG:
        summary = plugin_data_pb2.HParamsPluginData.FromString(summary.metadata.plugin_data.content)
    return bytes(summary.SerializeToString(deterministic=True))


def _events(run: Run, scale: int, folder: Path) -> Iterator[dict[str, Any]]:
    tags = {key: value for key, value in run.tags.items() if value}
    state = json.dumps(tags | {"trialyard.step_scale": scale}, indent=2)
    # Indented, so that Markdown leaves it as it is.
    yield {"summary": text_pb("trialyard/state", "    " + state.replace("\n", "\n    "))}
    if run.params:
        plain = (bool, int, float, str)
        params = {name: v if isinstance(v, plain) else format_value(v) for name, v in run.params.items()}
        group = f"{folder.parent.name}/{folder.name}"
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
