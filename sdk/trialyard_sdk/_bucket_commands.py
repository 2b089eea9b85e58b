"""What the pods that clean up, unpack and transfer do in a bucket. The first argument is its URL.

They get the text of this file and of _bucket.py, since the trial's image need not hold the SDK.
"""

from __future__ import annotations

import base64
import hashlib
import os
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from trialyard_sdk._bucket import NAME, Bucket, BucketError, Missing, each

_NOTHING_SAVED = 3
_CHUNK = 8 << 20


def clean_up(bucket: Bucket, job: str, *words: str) -> int:
    """Three words for each trial (its name, the last attempt, what stays), `--`, and the result in base64."""
    end = words.index("--")
    unsaved = set()

    def clean(at: int) -> None:
        trial, through, keep = words[at], int(words[at + 1]), words[at + 2].split()
        folder = f"{job}/checkpoints/{trial}"
        for name in keep:
            # A trial that keeps an empty checkpoint loses none of its others.
            with suppress(Missing):
                if not any(bucket.contents(f"{folder}/{name}")):
                    unsaved.add(at)
                    return
        found = filter(None, map(NAME.fullmatch, bucket.names(folder)))
        for name in {match[1] for match in found if int(match[2]) <= through}.difference(keep):
            bucket.remove(f"{folder}/{name}")
        bucket.abort_uploads(f"{job}/trials/{trial}", through)

    each(clean, range(0, end, 3))
    if result := words[end + 2 :]:
        bucket.write(f"{job}/result.json", base64.b64decode("".join(result)))
    return _NOTHING_SAVED if 0 in unsaved else 0


def _chunks(bucket: Bucket, key: str, size: int) -> Iterator[bytes]:
    for start in range(0, size, _CHUNK):
        end = min(start + _CHUNK, size)
        if len(chunk := bucket.read(key, start, end)) != end - start:
            raise Missing(f"{bucket.url}/{key} is not the {size} bytes that were saved")
        yield chunk


def cat(bucket: Bucket, key: str) -> None:
    sys.stdout.buffer.writelines(_chunks(bucket, key, bucket.size(key)))


def _contents(bucket: Bucket, folder: str) -> tuple[dict[str, int], list[str]]:
    is_checkpoint = NAME.fullmatch(folder.rpartition("/")[2])
    return bucket.contents(folder) if is_checkpoint else (bucket.sizes(folder), [])


def size(bucket: Bucket, folder: str) -> None:
    print(sum(_contents(bucket, folder)[0].values()))


def tar(bucket: Bucket, folder: str) -> None:
    (files, folders), write = _contents(bucket, folder), sys.stdout.buffer.write
    for name in (*folders, *files):
        member = tarfile.TarInfo(name)
        member.size, member.mtime = files.get(name, 0), int(time.time())
        member.type = tarfile.REGTYPE if name in files else tarfile.DIRTYPE
        write(member.tobuf())
        sys.stdout.buffer.writelines(_chunks(bucket, f"{folder}/{name}", member.size))
        write(bytes(-member.size % tarfile.BLOCKSIZE))
    write(bytes(2 * tarfile.BLOCKSIZE))


def digest(bucket: Bucket, key: str) -> None:
    summary = hashlib.sha256()
    with suppress(Missing):
        for chunk in _chunks(bucket, key, bucket.size(key)):
            summary.update(chunk)
    print(summary.hexdigest())


def put(bucket: Bucket, key: str, length: str, expected: str, scratch: str) -> None:
    """From standard input, which is never closed."""
    with tempfile.NamedTemporaryFile(dir=scratch) as file:
        summary, left = hashlib.sha256(), int(length)
        while left and (chunk := sys.stdin.buffer.read(min(left, 1 << 20))):
            summary.update(chunk)
            left -= file.write(chunk)
        file.flush()
        if summary.hexdigest() != expected:
            raise BucketError("it did not arrive whole")
        folder, _, name = key.rpartition("/")
        bucket.upload({name: Path(file.name)}, folder, int(time.time()))


def delete(bucket: Bucket, key: str) -> None:
    bucket.delete(key)


def old(bucket: Bucket, folder: str, seconds: str) -> None:
    """Prints the names that are so old, and aborts the uploads that are."""
    before = time.time() - float(seconds)
    for name in bucket.names(folder):
        with suppress(Missing):
            if bucket.modified(f"{folder}/{name}") < before:
                print(name)
    bucket.abort_uploads(folder, int(before))


def unpack(bucket: Bucket, key: str, expected: str, into: str) -> None:
    with tempfile.TemporaryFile(dir=into) as file:
        summary = hashlib.sha256()
        with suppress(Missing):
            for chunk in _chunks(bucket, key, bucket.size(key)):
                summary.update(chunk)
                file.write(chunk)
        if summary.hexdigest() != expected:
            raise BucketError("the shipped code is missing or damaged; repeat trialyard run --code")
        file.seek(0)
        with tarfile.open(fileobj=file) as archive:
            # The digest says that it is the user's own, and its links may lead anywhere.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(into)


def idle(in_use: str, seconds: str) -> None:
    with suppress(FileNotFoundError):
        while True:
            time.sleep(float(seconds))
            os.remove(in_use)


def touch(in_use: str) -> None:
    Path(in_use).touch()


def main(url: str, command: str, *arguments: str) -> object:
    run: Callable[..., object] = globals()[command]
    try:
        return run(*arguments) if command in ("idle", "touch") else run(Bucket(url), *arguments)
    except BucketError as error:
        return str(error)
