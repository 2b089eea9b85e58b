"""Whether a process may take another trial: only if it holds nothing of the last one."""

from __future__ import annotations

import inspect
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from types import CodeType, ModuleType

# Also the prefix alone, from which a program or a settings library builds the name.
_PER_TRIAL = re.compile(
    r"TRIALYARD_(?:(?:PARAMS|PARAMS_FILE|SEED|TRIAL|ATTEMPT|TRIAL_DIR|RESTORE_DIR|START_STEP)\b|$)"
)
_MAY_BE_PARAMS = {"TRIALYARD_PARAMS", "TRIALYARD_PARAMS_FILE", "TRIALYARD_"}


def _changed_shipped_file() -> str | None:
    """`run --code` gives every file the same time as their list. A new pod unpacks them afresh."""
    listing = os.environ.get("TRIALYARD_CODE_FILES")
    if not listing:
        return None
    path = listing
    try:
        with open(listing, "rb") as file:
            shipped_at, names = os.fstat(file.fileno()).st_mtime_ns, file.read().split(b"\0")
        for name in filter(None, names):
            path = os.path.join(os.path.dirname(listing), os.fsdecode(name))
            if os.stat(path).st_mtime_ns != shipped_at:
                return path
    except OSError:
        return path
    return None


class ReuseCheck:
    """A variable may be read before the SDK is imported, so this goes by the names in the program's code."""

    def __init__(self, train: Callable[..., object] | None) -> None:
        function = train and inspect.unwrap(train)
        self._train = getattr(function, "__code__", None)
        self._package = str(getattr(function, "__module__", "")).partition(".")[0]
        self._libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
        self._modules_seen: set[str] = set()
        #: Each variable that is named outside `train`, with the file.
        self._outside_train: dict[str, str] = {}
        self._named: set[str] = set()
        self._params_read: set[str] = set()
        # The main module's code is found here even if it came from `python -c`.
        frame = inspect.currentframe()
        while frame:
            if frame.f_globals.get("__name__") == "__main__":
                self._search(frame.f_code, inside_train=False)
            frame = frame.f_back
        self._search_new_modules()

    def reads_params_variable(self) -> bool:
        self._search_new_modules()
        return bool(self._named & _MAY_BE_PARAMS)

    def obstacle(self, params: Collection[str], read: Collection[str]) -> str | None:
        """Why the process must end after a trial that read these of its parameters from `trial.params`."""
        self._search_new_modules()
        self._params_read.update(read)
        for name, file in self._outside_train.items():
            return f"{file} uses {name} outside the training function"
        if changed := _changed_shipped_file():
            return f"{changed} is no longer as it was shipped"
        # It may have them by a way that is not in its code, such as a start script.
        if unread := sorted(set(params) - self._params_read):
            return f"the program did not read {', '.join(unread)} from trial.params"
        return None

    def _search_new_modules(self) -> None:
        if len(sys.modules) == len(self._modules_seen):
            return
        modules = sys.modules.copy()
        for name in modules.keys() - self._modules_seen:
            for code in self._own_code(name, modules[name]):
                self._search(code, inside_train=False)
        self._modules_seen = set(modules)

    def _own_code(self, name: str, module: object) -> Iterator[CodeType]:
        """Nothing for a library's module."""
        # Not through `getattr`, which would make a lazy module load.
        spec = (
            inspect.getattr_static(module, "__spec__", None) if issubclass(type(module), ModuleType) else None
        )
        package = name.partition(".")[0]
        if spec is None or not spec.has_location or package == __package__:
            return
        if package == self._package or not spec.origin.startswith(self._libraries):
            with suppress(Exception):  # Its loader is not ours, and may have no code to give.
                if code := spec.loader.get_code(spec.name):
                    yield code

    def _search(self, code: CodeType, inside_train: bool) -> None:
        inside_train = inside_train or code == self._train
        constants = list(code.co_consts)
        while constants:
            constant = constants.pop()
            if isinstance(constant, CodeType):
                self._search(constant, inside_train)
            elif isinstance(constant, (tuple, frozenset)):
                constants += constant
            elif isinstance(constant, str) and " " not in constant:  # Not a docstring or a message.
                for name in _PER_TRIAL.findall(constant):
                    self._named.add(name)
                    if not inside_train:
                        self._outside_train.setdefault(name, code.co_filename)
