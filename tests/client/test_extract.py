"""A checkpoint's tar stream comes from a volume that any trial can write to."""

import asyncio
import io
import tarfile

import pytest

from trialyard.client.extract import extract


def unpack(into, *members, cut=None):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, value in members:
            info = tarfile.TarInfo(name)
            info.type, info.mode, is_file = kind, 0o4000, kind == tarfile.REGTYPE
            info.size, info.linkname = (len(value), "") if is_file else (0, value)
            tar.addfile(info, io.BytesIO(value) if is_file else None)

    async def chunks():
        yield stream.getvalue()[:cut]

    return asyncio.run(extract(chunks(), into))


def test_files_and_inner_links_arrive_and_the_rest_is_named(tmp_path):
    left_out = unpack(
        tmp_path / "out",
        ("./a/weights", tarfile.REGTYPE, b"w" * 1_000_000),
        ("./copy", tarfile.LNKTYPE, "./a/weights"),
        ("./last", tarfile.SYMTYPE, "a/weights"),
        ("./here", tarfile.SYMTYPE, "."),
        ("./up", tarfile.SYMTYPE, "here/.."),
        ("./pipe", tarfile.FIFOTYPE, ""),
    )
    assert sorted(left_out) == ["pipe", "up"]
    assert {(tmp_path / "out" / name).read_bytes() for name in ("copy", "last")} == {b"w" * 1_000_000}
    assert (tmp_path / "out/a/weights").stat().st_mode & 0o4600 == 0o600


@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", tarfile.REGTYPE, b"x")],
        [("up", tarfile.SYMTYPE, ".."), ("up/escaped", tarfile.REGTYPE, b"x")],
        [("copy", tarfile.LNKTYPE, "../outside")],
    ],
)
def test_nothing_outside_the_folder_is_written_or_read(tmp_path, members):
    (tmp_path / "outside").touch()
    with pytest.raises((tarfile.TarError, FileExistsError)):
        unpack(tmp_path / "out", *members)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["out", "outside"]


def test_a_stream_that_is_cut_short_fails(tmp_path):
    with pytest.raises(tarfile.TarError):
        unpack(tmp_path / "out", ("weights", tarfile.REGTYPE, b"w" * 5000), cut=3000)
