"""An MLflow tracking server, through its REST API."""

import json
import os
import ssl
import time
from base64 import b64encode
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
from yarl import URL

from trialyard.api.base import Json
from trialyard.api.placeholders import format_value
from trialyard.client.blocking import blocking
from trialyard.client.errors import TrialyardError
from trialyard.client.export.follow import Away
from trialyard.results.runs import BEST_TAG, Run, Runs, safe_name

_JOB, _RUN, _SCALE, _DIGEST = (f"trialyard.{key}" for key in ("job_key", "run", "step_scale", "exported"))
_PARENT = "mlflow.parentRunId"
_CERTIFICATE = "MLFLOW_TRACKING_SERVER_CERT_PATH"
# Stands for the job in the tag that otherwise names a trial.
_THE_JOB = "(job)"
_STATUSES = {"Succeeded": "FINISHED", "Stopped": "KILLED", "Failed": "FAILED", "Running": "RUNNING"}
# MLflow's limits on one request, and on a value.
_MOST = {"metrics": 1000, "params": 100, "tags": 100}
_LONGEST_VALUE = 5000


class _Refused(TrialyardError):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class Mlflow:
    def __init__(self, uri: str, experiment: str) -> None:
        try:
            url = URL(uri)
        except ValueError:
            url = URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise TrialyardError(
                "--mlflow takes a tracking server's address, such as http://localhost:5000. "
                "For a database or a folder, start `mlflow server --backend-store-uri` on it"
            )
        self._url, self._experiment = url.with_user(None), experiment
        self.where = f"the experiment {experiment!r} at {self._url}"
        user = url.user or os.environ.get("MLFLOW_TRACKING_USERNAME")
        password = url.password or os.environ.get("MLFLOW_TRACKING_PASSWORD") or ""
        token = os.environ.get("MLFLOW_TRACKING_TOKEN", "").strip()
        basic = user and "Basic " + b64encode(f"{user}:{password}".encode()).decode()
        self._headers = {"Authorization": basic or f"Bearer {token}"} if basic or token else {}
        try:
            self._tls = ssl.create_default_context(cafile=os.environ.get(_CERTIFICATE) or None)
        except OSError as error:
            raise TrialyardError(f"{_CERTIFICATE} names no certificate: {error.strerror}") from error
        self._written: list[str] = []

    def write(self, runs: Runs) -> int:
        digests = [runs.key, runs.parent.digest, *(run.digest for run in runs.trials.values())]
        changed = 0 if digests == self._written else blocking(self._write(runs))
        self._written = digests
        return changed

    async def _write(self, runs: Runs) -> int:
        timeout = aiohttp.ClientTimeout(total=120, sock_connect=10)
        async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as self._session:
            experiment = await self._experiment_id()
            query = {"experiment_ids": [experiment], "filter": f"tags.`{_JOB}` = '{runs.key}'"}
            found = self._pages("POST", "runs/search", "runs", query | {"max_results": 1000})
            stored = {_pairs(each, "tags").get(_RUN): each async for each in found}
            scale = max(runs.step_scale, int(_pairs(stored.get(_THE_JOB), "tags").get(_SCALE, 1)))
            common = {_JOB: runs.key, _SCALE: str(scale)}
            parent, changed = await self._put(
                experiment, runs.parent, stored.pop(_THE_JOB, None), common | {_RUN: _THE_JOB}
            )
            for name, run in runs.trials.items():
                tags = common | {_RUN: name, _PARENT: parent}
                changed += (await self._put(experiment, run, stored.pop(name, None), tags))[1]
            for gone in stored.values():
                if _pairs(gone, "tags").get(BEST_TAG) == "true":
                    await self._log(gone["info"]["run_id"], "tags", _listed({BEST_TAG: "false"}))
            return changed

    async def _experiment_id(self) -> str:
        try:
            found = await self._call("GET", "experiments/get-by-name", {"experiment_name": self._experiment})
        except _Refused as refusal:
            if refusal.code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return str(
                (await self._call("POST", "experiments/create", {"name": self._experiment}))["experiment_id"]
            )
        if found["experiment"].get("lifecycle_stage") == "deleted":
            raise TrialyardError(f"{self.where} is deleted: restore it, or name another with --experiment")
        return str(found["experiment"]["experiment_id"])

    async def _put(
        self, experiment: str, run: Run, stored: Json | None, place: dict[str, str]
    ) -> tuple[str, int]:
        """Returns the run's id, and 1 if it changed."""
        had, known = _pairs(stored, "tags"), _pairs(stored, "params")
        if stored and had.get(_DIGEST) == run.digest and place.items() <= had.items():
            return stored["info"]["run_id"], 0
        if stored and run.partial:
            await self._log(stored["info"]["run_id"], "tags", _listed({BEST_TAG: run.tags[BEST_TAG]}))
            return stored["info"]["run_id"], int(had.get(BEST_TAG) != run.tags[BEST_TAG])
        params = {safe_name(name): format_value(value)[:_LONGEST_VALUE] for name, value in run.params.items()}
        rescaled = _PARENT in place and had.get(_SCALE) != place[_SCALE] and _metric_names(stored)
        if stored and (rescaled or any(known.get(key, value) != value for key, value in params.items())):
            # MLflow can change neither a parameter nor a logged point.
            await self._call("POST", "runs/delete", {"run_id": stored["info"]["run_id"]})
            stored = None
        if stored is None:
            new = {"experiment_id": experiment, "run_name": run.name, "start_time": int(run.started * 1000)}
            stored = (await self._call("POST", "runs/create", new | {"tags": _listed(place)}))["run"]
            assert stored
        run_id: str = stored["info"]["run_id"]
        await self._log(run_id, "params", _listed(params))
        await self._log(run_id, "metrics", await self._missing_points(run, stored, int(place[_SCALE])))
        end = {"end_time": int(run.ended * 1000)} if run.ended else {}
        status = _STATUSES.get(run.phase, "SCHEDULED")
        await self._call("POST", "runs/update", {"run_id": run_id, "status": status, **end})
        # Last, since the digest says that the rest has arrived.
        tags = {key: value for key, value in run.tags.items() if value or key in had}
        await self._log(run_id, "tags", _listed(tags | place | {_DIGEST: run.digest}))
        return run_id, 1

    async def _missing_points(self, run: Run, stored: Json, scale: int) -> list[Json]:
        missing, now = [], int(time.time() * 1000)
        for name, curve in run.points(scale).items():
            key, latest = safe_name(name), {}
            if key in _metric_names(stored):
                query = {"run_id": stored["info"]["run_id"], "metric_key": key, "max_results": 25000}
                logged = [each async for each in self._pages("GET", "metrics/get-history", "metrics", query)]
                logged.sort(key=lambda each: int(each["timestamp"]))
                latest = {int(each.get("step", 0)): _number(each.get("value", 0)) for each in logged}
            missing += [
                {"key": key, "step": step, "value": _number(value), "timestamp": now}
                for step, value in curve.items()
                if latest.get(step) != _number(value)
            ]
        return missing

    async def _log(self, run_id: str, kind: str, entries: list[Json]) -> None:
        for start in range(0, len(entries), _MOST[kind]):
            batch = entries[start : start + _MOST[kind]]
            await self._call("POST", "runs/log-batch", {"run_id": run_id, kind: batch})

    async def _pages(self, method: str, path: str, key: str, query: Json) -> AsyncIterator[Json]:
        while True:
            page = await self._call(method, path, query)
            for each in page.get(key, ()):
                yield each
            if not page.get("next_page_token"):
                return
            query = query | {"page_token": page["next_page_token"]}

    async def _call(self, method: str, path: str, fields: Json) -> Json:
        url = self._url / "api/2.0/mlflow" / path
        given: dict[str, Any] = {"params" if method == "GET" else "json": fields}
        try:
            async with self._session.request(
                method, url, headers=self._headers, ssl=self._tls, allow_redirects=False, **given
            ) as response:
                status, body = response.status, await response.read()
        except aiohttp.ClientSSLError as error:
            advice = f"{_CERTIFICATE} names a certificate to trust"
            raise TrialyardError(f"cannot talk TLS with MLflow at {self._url}: {error}; {advice}") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Away(f"cannot reach MLflow at {self._url}: {str(error) or 'no answer'}") from error
        try:
            answer = dict(json.loads(body))
        except (ValueError, TypeError):
            answer = None
        if status == 200 and answer is not None:
            return answer
        said = f"MLflow at {self._url} answered {status}: {(answer or {}).get('message', path)}"
        if status in (408, 429) or status >= 500:
            raise Away(said)
        if status in (401, 403):
            advice = "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
            raise TrialyardError(f"{said}; {advice}, or see the server's --allowed-hosts")
        if not answer or "error_code" not in answer:
            raise TrialyardError(
                f"{self._url} is not an MLflow tracking server: it answered {status} to {path}"
            )
        raise _Refused(said, answer["error_code"])


def _pairs(stored: Json | None, kind: str) -> dict[str, str]:
    return {each["key"]: each.get("value", "") for each in (stored or {}).get("data", {}).get(kind, ())}


def _metric_names(stored: Json | None) -> set[str]:
    return set(_pairs(stored, "metrics"))


def _listed(pairs: dict[str, str]) -> list[Json]:
    return [{"key": key, "value": value[:_LONGEST_VALUE]} for key, value in pairs.items()]


def _number(value: float | str) -> float | str:
    """As JSON can carry it, and equal to itself."""
    return float(value) if float(value) == float(value) else "NaN"
