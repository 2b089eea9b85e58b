"""A claim that can be filled: a small tmpfs, where this user may mount one."""

import errno
import json
import subprocess

_SIZE = 4 << 20


class Volume:
    def __init__(self, cluster):
        self.path = cluster.add_claim()
        self._marker = cluster.dir / "volume-is-full"
        self._mounted = False

    def make_small(self):
        mount = ["mount", "-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs", self.path]
        self._mounted = subprocess.run(mount, capture_output=True).returncode == 0

    def fill(self):
        """Takes whatever room there is now. With no tmpfs, the program saves to /dev/full instead."""
        if not self._mounted:
            self._marker.touch()
            return
        try:
            with (self.path / "filler").open("ab") as filler:
                filler.write(bytes(_SIZE))
        except OSError as error:
            assert error.errno == errno.ENOSPC

    def free(self):
        self._marker.unlink(missing_ok=True)
        (self.path / "filler").unlink(missing_ok=True)

    def checkpoints(self):
        """As the pods name them."""
        found = self.path.glob("*/checkpoints/*/*")
        return {f"/mnt/trialyard/{path.relative_to(self.path)}" for path in found}

    def load(self, checkpoint):
        folder = self.path / checkpoint["path"].removeprefix("/mnt/trialyard/")
        return json.loads((folder / "weights").read_text())

    def results(self):
        """By job."""
        found = (json.loads(path.read_text()) for path in self.path.glob("*/result.json"))
        return {result["job"]: result for result in found}

    def close(self):
        if self._mounted:
            subprocess.run(["umount", "--lazy", self.path], check=True)
