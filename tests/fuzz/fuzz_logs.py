"""Fuzzes log reading."""

import math
import sys

import atheris

with atheris.instrument_imports(include=["trialyard.reporting"]):
    from trialyard.api.objective import Objective
    from trialyard.reporting import lines
    from trialyard.reporting.parser import ReportParser
    from trialyard.reporting.patterns import PatternError
    from trialyard.reporting.series import MAX_METRICS

# Coverage cannot see into regular expressions, so the bytes from 0xC0 up stand for pieces of syntax.
PIECES = [
    *(
        b"2026-03-01T10:00:%s " % end
        for end in (b"00Z", b"00.000000001Z", b"01.5Z", b"00.5+00:00", b"61-99:00")
    ),
    *(b"\n2026-03-01T10:00:0%d.000000000Z " % second for second in range(3)),
    *rb"""loss= loss: 'loss': "loss": step= epoch: nan inf 1e999 1e-05 0,9 1,234 ,000 .000 /0 /10""".split(),
    *rb"""tensor( np.float32( [ ] s/step val_ %""".split(),
    *(b"Epoch 1/2", b"s/step - ", b"train ", b"valid_1 ", b"\x1b[1m", b"\x1b]", b"\r", b"\b\b\b", b"9" * 400),
    *(character.encode() for character in "\u2212\u202f\ufeff\u0663\u00b2\u017f"),
]
OBJECTIVES = [
    {},
    {"step_metric": "epoch"},
    {"pattern": r"(?P<step>\S+)? (?P<value>.*)"},
    {"pattern": r"(?P<value>\C{0,3})"},
]
REAL_LIMIT, SMALL_LIMIT = lines.MAX_DRAWING_BYTES, 16


def expand(data):
    return b"".join(PIECES[b - 0xC0] if 0 <= b - 0xC0 < len(PIECES) else bytes([b]) for b in data)


def read(stream, chunk_size):
    reader, found = lines.LineReader(), []
    for at in range(0, len(stream), chunk_size):
        found += reader.feed(stream[at : at + chunk_size])
    return found + reader.finish(), reader


def check_lines(stream, chunk_size):
    whole, reader = read(stream, len(stream) + 1)
    chunked, other = read(stream, chunk_size)
    assert (chunked, other.skipped) == (whole, reader.skipped)
    assert not any(character in line.text for line in whole for character in "\r\n\b\x1b")
    # The kubelet sends again only the lines stamped at or after `since`.
    stamps = ((raw, lines._STAMP.match(raw)) for raw in stream.split(b"\n"))
    since = (reader.since or "")[:-1]
    again = [raw for raw, stamp in stamps if stamp and (lines._utc_time(stamp) or "") >= since]
    reader.reconnect()
    assert reader.feed(b"\n".join(again)) + reader.finish() == []


def check_reports(log, fields):
    try:
        parser = ReportParser(Objective.model_construct(metric="loss", mode="min", **fields))
    except PatternError:
        return
    for report in parser.read(log):
        assert 0 <= report.step < 2**63
        assert isinstance(report.value, float)
        assert len(report.metrics) <= MAX_METRICS
        assert all(map(math.isfinite, report.metrics.values()))
    assert len("".join(parser.seen).encode()) < 16_384


def fuzz(data):
    if len(data) < 2:
        return
    log = expand(data[2:])
    # With a small limit, short inputs reach the code for endless lines.
    lines.MAX_DRAWING_BYTES = SMALL_LIMIT
    check_lines(log, data[0] + 1)
    lines.MAX_DRAWING_BYTES = REAL_LIMIT
    own_pattern = {"pattern": f"(?P<value>{log[:24].decode(errors='replace')})"}
    check_reports(log, own_pattern if data[1] == 0xFF else OBJECTIVES[data[1] % len(OBJECTIVES)])


if __name__ == "__main__":
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
