import tracemalloc
from random import Random

import pytest

from trialyard.reporting.lines import MAX_DRAWING_BYTES, LineReader, file_lines

STAMP = b"2026-03-01T10:00:00.000000001Z "


def pieces(data, rng, longest):
    at = 0
    while at < len(data):
        size = rng.randint(1, longest)
        yield data[at : at + size]
        at += size


def texts(reader, *chunks):
    return [line.text for chunk in chunks for line in reader.feed(chunk)]


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (b"loss=1\r", "loss=1"),
        (b"loss=1\r\r", "loss=1"),
        (b"\rloss=3\rloss=2\rloss=1", "loss=1"),
        (b"1/2 loss: 2\x08\x08\x08\x08\r2/2 loss: 1\x08\x08", "2/2 loss: 1"),
        (b"loss: 0.5\x08\x08\x080.4", "loss: 0.4"),
        (b"\x1b[1;32mloss\x1b[0m=\x1b[38;5;2m1\x1b(B\x1b[m", "loss=1"),
        (b"\x1b]0;a title\x07loss=1\x1b[K", "loss=1"),
        (b"\xef\xbb\xbfloss=1", "loss=1"),
        (b"\xff\xfe\x00 loss=1", "\ufffd\ufffd loss=1"),
        (b"[0]\tauc:1", "[0]\tauc:1"),
        (b"", ""),
    ],
)
def test_a_line_is_what_a_terminal_would_show(raw, shown):
    assert texts(LineReader(), STAMP + raw + b"\n") == [shown]


def test_an_unterminated_line_waits_for_the_end():
    reader = LineReader()
    assert reader.feed(STAMP + b"loss=0.1") == []
    assert [line.text for line in reader.finish()] == ["loss=0.1"]
    assert reader.finish() == []


def test_timestamps_are_compared_in_utc_whatever_their_precision():
    reader = LineReader()
    log = b"2026-03-01T10:00:00Z a\n2026-03-01T10:00:00.5Z b\n2026-03-01T18:00:01.25+08:00 c\n"
    assert reader.feed(log)[-1].time == "2026-03-01T10:00:01.250000000Z"
    assert reader.since == "2026-03-01T10:00:01Z"
    reader.reconnect()
    assert texts(reader, log, b"2026-03-01T05:00:02-05:00 d\n") == ["d"]


def test_text_without_a_timestamp_is_not_the_programs():
    assert texts(LineReader(), b"rpc error: loss=1\n" + STAMP + b"a\n") == ["a"]


def test_lines_lost_to_rotation_do_not_hide_new_ones():
    reader = LineReader("2026-03-01T10:00:00.000000001Z", 5)
    assert texts(reader, b"2026-03-01T10:00:00.000000002Z a\n" * 2) == ["a", "a"]


def test_a_straggler_from_an_earlier_second_does_not_shift_the_cursor():
    first, straggler = b"2026-03-01T10:00:01.1Z a\n", b"2026-03-01T10:00:00.9Z b\n"
    reader = LineReader()
    assert texts(reader, first, straggler) == ["a", "b"]
    reader.reconnect()
    assert texts(reader, first, b"2026-03-01T10:00:01.1Z c\n") == ["c"]


@pytest.mark.parametrize("seed", range(8))
def test_long_drawings_are_judged_alike_in_any_chunks(seed):
    longest, too_long = b"x" * MAX_DRAWING_BYTES, b"y" * (MAX_DRAWING_BYTES + 1)
    lines = [
        longest + b"\r",
        too_long,
        too_long * 5 + b"\rok",
        b"ok\r" + too_long * 5,
        b"end" + b"\r" * 10**6,
    ]
    log = b"".join(STAMP + line + b"\n" for line in lines)
    reader = LineReader()
    assert texts(reader, *pieces(log, Random(seed), 1000 * 3**seed)) == [longest.decode(), "ok", "end"]
    assert reader.skipped == 2
    reader.reconnect()
    assert (reader.feed(log), reader.skipped) == ([], 2)


@pytest.mark.parametrize("unit", [b"x", b"\x08" * 40 + b"\r9/10 loss: 0.4"])
def test_memory_stays_flat_on_an_endless_line(unit):
    reader, chunk = LineReader(), unit * (65536 // len(unit))
    reader.feed(STAMP)
    tracemalloc.start()
    for _ in range(400):
        reader.feed(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    assert texts(reader, b"\rloss: 0.3\n") == ["loss: 0.3"]


@pytest.mark.parametrize("seed", range(60))
def test_any_chunking_reconnect_or_restart_gives_each_line_once(seed):
    rng = Random(seed)
    log, millis = [], 0
    for number in range(40):
        millis += rng.choice([0, 0, 1, 400, 1000])
        behind = min(rng.choice([0, 0, 0, 2]), millis % 1000)  # stderr's clock, within the second
        time = f"2026-03-01T10:00:{millis // 1000:02}.{millis % 1000 - behind:03}000000Z"
        log.append((time, rng.choice(["same", f"é {number}"])))

    reader, heard = LineReader(), []
    for last in [False] * 12 + [True]:
        since = (reader.since or "")[:19]
        stream = "".join(f"{time} bar\r{text}\r\n" for time, text in log if time >= since).encode()
        cut = len(stream) if last else rng.randint(0, len(stream) // 3)
        for chunk in pieces(stream[:cut], rng, 90):
            heard += reader.feed(chunk)
        if heard and rng.random() < 0.5:
            reader = LineReader(heard[-1].time, heard[-1].count)
        else:
            reader.reconnect()
    assert [line.text for line in heard] == [text for _, text in log]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_log_is_read_as_windows_saves_it(encoding):
    assert list(file_lines("é=1\r\nb=2".encode(encoding))) == ["é=1", "b=2"]


def test_a_log_saved_with_timestamps_loses_them():
    assert list(file_lines(STAMP + b"a=1")) == ["a=1"]
