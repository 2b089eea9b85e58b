"""What this computer gives every pod, in place of an image and a container runtime."""

import os
import re
import shlex
import sys
from pathlib import Path

from trialyard.sandbox.children import Children
from trialyard.sandbox.kubelet.memory import MemoryGuard
from trialyard.sandbox.layout import ID_VARIABLE, Layout
from trialyard.sandbox.retries import RetryingApi

# They would reach a cluster, or pass for something that the operator set.
_WITHHELD = ("KUBECONFIG", "KUBERNETES_", "TRIALYARD_")


class Host:
    def __init__(self, client: RetryingApi, children: Children, layout: Layout, sandbox_id: str) -> None:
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
        # A system installation may have only python3. Beside it lie its scripts, such as torchrun.
        python = layout.pods / "bin" / "python"
        python.parent.mkdir()
        python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o700)
        self.python_dirs = [self.as_pods_see(python.parent), os.path.dirname(sys.executable)]

    def as_pods_see(self, path: Path) -> str:
        root = self.layout.root
        return str(self._alias / path.relative_to(root) if path.is_relative_to(root) else path)
