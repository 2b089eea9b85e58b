import pytest

from trialyard.api.times import stamp
from trialyard.cli.terminal_text import TerminalText
from trialyard.client.pod_log import OwnOutput

LONG = b"x" * 200_000
SHARED = [
    b"importing",
    b"trialyard-sdk: begin job-1 attempt 1",
    b"one",
    b"trialyard-sdk: end job-1",
    b"trialyard-sdk: begin job-10 attempt 1",
    LONG,
    b"unendedtrialyard-sdk: end job-10",
    b"Traceback",
]


@pytest.mark.parametrize("size", [7, 32 * 1024])
@pytest.mark.parametrize(
    ("trial", "placed", "first_line", "expected"),
    [
        ("job-1", None, 0, b"importing\none\n"),
        ("job-10", 103.5, 0, LONG + b"\nunended\nTraceback\n"),
        # The kubelet has rotated the opening marks away.
        ("job-10", 103.5, 2, LONG + b"\nunended\nTraceback\n"),
        ("job-10", 103.5, 5, LONG + b"\nunended\nTraceback\n"),
    ],
    ids=["first", "second", "rotated", "rotated past its own mark"],
)
def test_a_trial_gets_only_its_own_lines_of_a_shared_pod(trial, placed, first_line, expected, size):
    log = b"".join(
        [stamp(100 + n).encode() + b" " + line + b"\n" for n, line in enumerate(SHARED)][first_line:]
    )
    own = OwnOutput(trial, placed)
    assert (
        b"".join(own.feed(log[at : at + size]) for at in range(0, len(log), size)) + own.finish() == expected
    )


@pytest.mark.parametrize(("colour", "red"), [(True, "\x1b[31m"), (False, "")])
def test_a_log_may_colour_and_redraw_but_not_steer_the_terminal(colour, red):
    text = TerminalText(colour=colour)
    log = "\x1b[31mé\r\x1b[K\x1b]0;title\x07\x1b[2J\n".encode()
    assert "".join(text.feed(bytes([byte])) for byte in log) == f"{red}é\r\x1b[K\\x1b]0;title\\x07\\x1b[2J\n"
