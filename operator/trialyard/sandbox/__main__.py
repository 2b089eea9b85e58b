"""The sandbox's background processes, as `up` starts them: a guardian, and under it the supervisor.

Each ends everything when the other dies, so no single kill leaves a process behind. Both inherit the
locked lock file, and `down` knows that they are gone when it gets the lock.
"""

import os
import signal
import sys
import tempfile
import traceback
from pathlib import Path

from trialyard.sandbox import processes
from trialyard.sandbox.layout import Layout


def _guard(supervisor: int, layout: Layout) -> None:
    signal.signal(signal.SIGTERM, lambda *_: processes.send(supervisor, signal.SIGKILL))
    layout.pid("supervisor").write_text(str(supervisor))
    layout.pid("guardian").write_text(str(os.getpid()))
    # `up` reads the supervisor's answer to its end.
    os.close(sys.stdout.fileno())
    os.waitid(os.P_PID, supervisor, os.WEXITED | os.WNOWAIT)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _supervise(layout: Layout) -> None:
    processes.signal_when_parent_dies(signal.SIGTERM)
    from trialyard.sandbox.supervisor import supervise  # after the fork, so that the guardian stays small

    # The API client keeps its certificate in a temporary file, and `os._exit` would leave that behind.
    tempfile.tempdir = str(layout.state)
    supervise(layout)


def main(layout: Layout) -> None:
    if os.fork():
        return  # `up` reaps this process; the guardian is no child of its caller
    processes.adopt_orphans()
    try:
        if supervisor := os.fork():
            _guard(supervisor, layout)
        else:
            _supervise(layout)
    except BaseException:
        traceback.print_exc()
    finally:
        processes.kill_descendants()
        os._exit(0)


if __name__ == "__main__":
    main(Layout(Path(sys.argv[1])))
