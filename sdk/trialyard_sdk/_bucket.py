"""Files and checkpoints in an object store, through fsspec.

A checkpoint NAME is the objects under `NAME/`, and counts only once `NAME.complete` lists them.
This file imports nothing of the SDK: the pods that clean up and transfer get its text, and run it.
"""

from __future__ import annotations

import errno
import json
import math
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

COMPLETE, UPLOADS = ".complete", ".uploads"
NAME = re.compile(r"(a(\d+)-t\d+-\d+)(?:\.complete|\.uploads)?")

_PATIENCE_SECONDS, _LONGEST_WAIT_SECONDS = 300.0, 10.0
# S3 takes at most 10,000 parts, each of 5 MiB or more. s3fs holds the parts that it sends in memory.
_PART_BYTES, _MOST_PARTS, _AT_ONCE = 8 << 20, 10_000, 4
_NO_CREDENTIALS = {"NoCredentialsError", "PartialCredentialsError", "DefaultCredentialsError"}
_BAD_CREDENTIALS = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken"}
_PASSING_CODES = {"RequestTimeout", "OperationAborted", "NoSuchUpload", "IncompleteBody", "InternalError"}
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PASSING_ERRORS = re.compile("Connect|Timeout|SSL|HTTPClient|Payload|Incomplete|Parser|CredentialRetrieval")
_SECRET_VARIABLE = re.compile("KEY|SECRET|TOKEN|PASSWORD|CONNECTION_STRING")

T = TypeVar("T")


class BucketError(Exception):
    """Its message names the cause, and holds no credential."""


class Missing(BucketError):
    pass


class _Pool(ThreadPoolExecutor):
    """A trial from `current` ends as the interpreter exits, when a plain pool takes no more work."""

    def submit(self, work: Callable[..., T], /, *arguments: Any, **more: Any) -> Future[T]:
        with suppress(RuntimeError):
            return super().submit(work, *arguments, **more)
        done: Future[T] = Future()
        done.set_result(work(*arguments, **more))
        return done


def each(work: Callable[[T], object], items: Iterable[T]) -> None:
    with _Pool(_AT_ONCE) as pool:
        list(pool.map(work, items))


class Bucket:
    """Keys are relative to the URL. Each call waits for a store that is away."""

    def __init__(self, url: str) -> None:
        self.url, (scheme, _, _) = url.rstrip("/"), url.partition(":")
        self._patience = float(os.environ.get("TRIALYARD_STORE_SECONDS") or _PATIENCE_SECONDS)
        self._gave_up_at = -math.inf
        options = {"auto_mkdir": True} if scheme == "file" else {}
        try:
            import fsspec

            self._fs, self._root = fsspec.url_to_fs(self.url, use_listings_cache=False, **options)
        except ImportError as error:
            package = {"s3": "s3fs", "gs": "gcsfs", "az": "adlfs", "abfs": "adlfs"}.get(scheme)
            needed = f"the package {package}" if package else "fsspec and its back end"
            raise BucketError(
                f"{self.url} needs {needed} for {sys.executable}: add it to the image ({error})"
            ) from None
        except Exception as error:
            raise BucketError(f"fsspec cannot open {self.url}: {_redacted(str(error))}") from None
        self._is_s3 = hasattr(self._fs, "call_s3")
        if self._fs.async_impl:
            self._fs.loop.set_default_executor(_Pool())  # It looks up host names there.

    def read(self, key: str, start: int | None = None, end: int | None = None) -> bytes:
        return bytes(self._call("read", key, self._fs.cat_file, start=start, end=end))

    def write(self, key: str, data: bytes) -> None:
        self._call("write", key, self._fs.pipe_file, data)

    def delete(self, key: str) -> None:
        # One a request: a batch is answered with 200 even where some of it was refused.
        with suppress(Missing):
            self._call("delete", key, self._fs.rm_file)

    def names(self, folder: str) -> set[str]:
        # Not `ls`, which lists the whole of the folder above where this one is empty.
        return {name.partition("/")[0] for name in self.sizes(folder)}

    def sizes(self, folder: str) -> dict[str, int]:
        """Of all objects below it."""
        start, found = f"{self._root}/{folder}/", self._call("list", folder, self._fs.find, detail=True)
        below = {path[len(start) :]: info["size"] for path, info in found.items() if path.startswith(start)}
        return {name: size for name, size in below.items() if name and not name.endswith("/")}

    def size(self, key: str) -> int:
        return int(self._call("read", key, self._fs.size))

    def modified(self, key: str) -> float:
        return float(self._call("read", key, self._fs.modified).timestamp())

    def upload(self, files: Mapping[str, Path], folder: str, age: int = 0) -> None:
        """`age` is for `abort_uploads`, to tell this upload from earlier ones."""
        sizes = {name: path.stat().st_size for name, path in files.items()}
        large = [name for name, size in sizes.items() if size > _PART_BYTES and self._is_s3]
        # No listing shows the parts of an upload that was killed, and MinIO finds them only by exact key.
        note = f"{folder}{UPLOADS}/{age}-{os.urandom(8).hex()}"
        if large:
            self.write(note, json.dumps(large).encode())

        def put(name: str) -> None:
            def attempt(path: str) -> None:
                if name in large:
                    self._abort(path)
                self._fs.put_file(str(files[name]), path, **self._in_parts(sizes[name]))

            self._call("write", f"{folder}/{name}", attempt)

        each(put, [name for name in files if name not in large])
        for name in large:
            put(name)
        if large:
            self.delete(note)

    def download(self, folder: str, sizes: Mapping[str, int], into: Path) -> None:
        def get(name: str) -> None:
            target = inside(into, name)
            target.parent.mkdir(parents=True, exist_ok=True)
            options = {"max_concurrency": 1} if self._is_s3 else {}
            self._call("read", f"{folder}/{name}", self._fs.get_file, str(target), **options)
            if target.stat().st_size != sizes[name]:
                raise Missing(f"{self.url}/{folder}/{name} is not the {sizes[name]} bytes that were saved")

        each(get, sizes)

    def abort_uploads(self, folder: str, through_age: float = math.inf) -> None:
        """Those that killed processes have left below it."""
        for note in self.sizes(folder + UPLOADS):
            if int(note.partition("-")[0]) > through_age:
                continue
            with suppress(Missing):
                for name in json.loads(self.read(f"{folder}{UPLOADS}/{note}")):
                    self._call("abort the upload of", f"{folder}/{name}", self._abort)
            self.delete(f"{folder}{UPLOADS}/{note}")

    def check(self, checkpoint: str) -> None:
        """Uses each right that a trial needs. A clean-up of that checkpoint takes what a kill leaves."""
        self.write(f"{checkpoint}{UPLOADS}/0-probe", b'["probe"]' if self._is_s3 else b"[]")
        self.abort_uploads(checkpoint)

    def complete(self, checkpoint: str, folders: Iterable[str] = ()) -> dict[str, int]:
        """Once all its objects are there. `folders` are the empty ones, which no object shows."""
        files = self.sizes(checkpoint)
        self.write(checkpoint + COMPLETE, json.dumps({"files": files, "folders": list(folders)}).encode())
        return files

    def contents(self, checkpoint: str) -> tuple[dict[str, int], list[str]]:
        """Its files' sizes and its empty folders. Raises Missing unless it is complete."""
        marker = json.loads(self.read(checkpoint + COMPLETE))
        return marker["files"], marker["folders"]

    def remove(self, checkpoint: str) -> None:
        """The marker goes first, so that what a kill leaves is no checkpoint."""
        self.delete(checkpoint + COMPLETE)
        self.abort_uploads(checkpoint)
        each(self.delete, [f"{checkpoint}/{name}" for name in self.sizes(checkpoint)])

    def _in_parts(self, size: int) -> dict[str, int]:
        part = max(_PART_BYTES, -(-size // _MOST_PARTS))
        return {"chunksize": part, "max_concurrency": _AT_ONCE} if self._is_s3 else {}

    def _abort(self, path: str) -> None:
        bucket, _, key = path.partition("/")
        after: dict[str, str] = {}
        while True:
            page = self._fs.call_s3("list_multipart_uploads", Bucket=bucket, Prefix=key, **after)
            for upload in (found["UploadId"] for found in page.get("Uploads", ()) if found["Key"] == key):
                with suppress(FileNotFoundError):
                    self._fs.call_s3("abort_multipart_upload", Bucket=bucket, Key=key, UploadId=upload)
            if not page.get("IsTruncated"):
                return
            after = {"KeyMarker": page["NextKeyMarker"], "UploadIdMarker": page["NextUploadIdMarker"]}

    def _call(self, verb: str, key: str, function: Callable[..., Any], *arguments: Any, **more: Any) -> Any:
        what, failures, deadline = f"cannot {verb} {self.url}/{key}", 0, 0.0
        # What follows a failed call, its clean-up and its repetition, must not each wait as long again.
        patient = time.monotonic() > self._gave_up_at + _LONGEST_WAIT_SECONDS
        while True:
            try:
                answer = function(f"{self._root}/{key}", *arguments, **more)
                self._gave_up_at = -math.inf
                return answer
            except Exception as error:
                problem, detail = _lasting(error, what), _redacted(str(error) or type(error).__name__)
            # Raised out here, so that no traceback shows the library's own error, which may hold a key.
            if problem:
                raise problem
            if patient and not failures:
                deadline = time.monotonic() + self._patience
                print(f"trialyard-sdk: {what}: {detail}; trying again", file=sys.stderr, flush=True)
            elif time.monotonic() > deadline:
                self._gave_up_at = time.monotonic()
                raise BucketError(f"{what}: the store has been away for {self._patience:g} s ({detail})")
            time.sleep(random.SystemRandom().uniform(0.5, 1) * min(2**failures / 2, _LONGEST_WAIT_SECONDS))
            failures = min(failures + 1, 10)


def inside(folder: Path, name: str) -> Path:
    if name.startswith("/") or ".." in name.split("/"):
        raise BucketError(f"the object name {name!r} leads out of its folder")
    return folder / name


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _lasting(error: Exception, what: str) -> BucketError | None:
    """None for an error that may pass."""
    causes = list(_causes(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    responses = (getattr(cause, "response", None) for cause in causes)
    response: Any = next((found for found in responses if isinstance(found, dict)), {})
    code = response.get("Error", {}).get("Code")
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    detail = _redacted(str(error))
    if code in _PASSING_CODES or status in _PASSING_STATUSES:
        return None
    if kinds & _NO_CREDENTIALS:
        advice = "give it a Secret through `env` or `podTemplate`, or a ServiceAccount that has a role"
        return BucketError(f"{what}: the pod has no credentials for the store; {advice}")
    if code == "NoSuchBucket":
        return BucketError(f"{what}: there is no such bucket; check storage.url and the endpoint")
    if isinstance(error, FileNotFoundError):
        return Missing(f"{what}: it is not there")
    if not status and any(map(_PASSING_ERRORS.search, kinds)) and "CERTIFICATE_VERIFY_FAILED" not in detail:
        return None
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return BucketError(f"{what}: the pod's disk is full")
    for name, value in os.environ.items():
        if name.startswith("AWS_") and value != value.strip():
            detail += f"; {name} begins or ends with a space or a line break"
    if code in _BAD_CREDENTIALS:
        return BucketError(f"{what}: the store does not accept the pod's credentials ({code}: {detail})")
    if isinstance(error, PermissionError):
        return BucketError(f"{what}: the pod's credentials do not allow it ({detail})")
    return BucketError(f"{what}: {detail}")


def _redacted(text: str) -> str:
    secrets = (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    for secret in sorted((value for value in secrets if len(value) >= 6), key=len, reverse=True):
        text = text.replace(secret, "***")
    return re.sub(r"(?i)(?<=://)[^/\s]+(?=@)|(?<=sig=)[^&\s]+|(?<=signature=)[^&\s]+", "***", text)
