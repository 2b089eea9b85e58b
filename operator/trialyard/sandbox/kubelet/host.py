"""What this computer gives every pod, in place of an image and a container runtime."""

import os
import re
import shlex
import sys
from pathlib import Path

from trialyard.sandbox.children import Children
from trialyard.sandbox.client import Client
from trialyard.sandbox.kubelet.memory import MemoryGuard
from trialyard.sandbox.layout import ID_VARIABLE, Layout

# They would reach a cluster, or pass for something that the operator set.
_WITHHELD = ("KUBECONFIG", "KUBERNETES_", "TRIALYARD_")


class Host:
    def __init__(self, client: Client, children: Children, layout: Layout, sandbox_id: str) -> None:
        self.client = client
        self.children = children
        self.layout = layout
        self.memory = MemoryGuard()
        self.working_dir = Path.cwd()
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)}
        self.variables[ID_VARIABLE] = sandbox_id
        # Mount paths are replaced inside shell scripts too, where a space or a quote would break them.
        plain = re.fullmatch(r"[\w/.+-]+", str(layout.root), re.ASCII)
        self._alias = (
            layout.root if plain else Path(f"/proc/{os.getpid()}/fd/{os.open(layout.root, os.O_PATH)}")
        )
        self.python_dir = self.as_pods_see(self._folder_of_python())

    def as_pods_see(self, path: Path) -> str:
        root = self.layout.root
        return str(self._alias / path.relative_to(root) if path.is_relative_to(root) else path)

    def _folder_of_python(self) -> Path:
        beside = Path(sys.executable).with_name("python")
        if beside.exists() and beside.samefile(sys.executable):
            return beside.parent
        # A system installation may have only python3.
        wrapper = self.layout.pods / "bin" / "python"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        wrapper.chmod(0o700)
        return wrapper.parent
