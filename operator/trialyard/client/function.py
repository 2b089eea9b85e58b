"""Where a trial's process finds a function of the user's."""

import ast
import inspect
import site
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trialyard.client.errors import TrialyardError

_MOVE_IT = (
    "Define it at the top level of a .py file, such as train.py, and import it: `from train import train`"
)


@dataclass(frozen=True)
class Function:
    module: str
    name: str
    # The folder that the module is imported from, and its file there. None for an installed package.
    folder: Path | None
    file: str | None
    in_script: bool

    @classmethod
    def find(cls, function: Callable[..., Any]) -> "Function":
        name, module = (
            getattr(function, "__qualname__", ""),
            sys.modules.get(getattr(function, "__module__", "")),
        )
        if not name.isidentifier() or getattr(module, name, None) is not function or module is None:
            what = "a lambda" if name.endswith("<lambda>") else name or repr(function)
            raise TrialyardError(f"{what} cannot be imported by name, so no trial could find it. {_MOVE_IT}")
        path = Path(getattr(module, "__file__", None) or "")
        if not (path.is_file() and path.suffix != ".ipynb"):
            raise TrialyardError(
                f"{name} is defined in a notebook cell or at a prompt, where no trial can import it. "
                f"{_MOVE_IT}. In a notebook, `%%writefile train.py` at the top of its cell writes that file"
            )
        path, in_script = path.resolve(), module.__name__ == "__main__"
        if in_script and _is_under_main_guard(function, path):
            raise TrialyardError(
                f"{name} is defined under `if __name__ == '__main__':`, which no trial runs; "
                "move it above that"
            )
        dotted = module.__spec__.name if module.__spec__ else path.stem.replace(".", "_")
        folder = path.parents[dotted.count(".") + (path.name == "__init__.py")]
        if folder in {Path(each).resolve() for each in (*site.getsitepackages(), site.getusersitepackages())}:
            return cls(dotted, name, None, None, in_script)
        return cls(dotted, name, folder, path.relative_to(folder).as_posix(), in_script)


def _is_under_main_guard(function: Callable[..., Any], path: Path) -> bool:
    line = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_firstlineno", 0)
    guards = (each for each in ast.parse(path.read_bytes()).body if isinstance(each, ast.If))
    return any(
        "__name__" in ast.unparse(each.test) and each.lineno <= line <= (each.body[-1].end_lineno or 0)
        for each in guards
    )
