"""Runs `trialyard` in a fork of a process that has imported it, which saves a second of CPU a start."""

import multiprocessing
import os
import pkgutil
import runpy
import sys
import threading

import trialyard

_context = multiprocessing.get_context("forkserver")


class ForkedProcess:
    """The part of `subprocess.Popen` that the harness uses."""

    def __init__(self, arguments, log_file):
        self._process = _context.Process(target=_main, args=(arguments, log_file), daemon=True)
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.returncode


def _main(arguments, log_file):
    with log_file.open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.argv[1:] = arguments
    runpy.run_module("trialyard", run_name="__main__")


def _exit_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


def _modules():
    """Those of the operator. Each fork also runs the top of pytest's script again."""
    wanted = pkgutil.iter_modules([os.path.join(trialyard.__path__[0], "controllers")])
    controllers = [f"trialyard.controllers.{module.name}" for module in wanted]
    return ["pytest", "optuna", "trialyard.cli.main", *controllers, __name__]


_context.set_forkserver_preload(_modules())
