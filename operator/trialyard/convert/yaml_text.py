"""YAML as W&B reads a sweep, and as kubectl must read a job."""

import re
from typing import Any

import yaml

from trialyard.api.base import Json


class _SweepLoader(yaml.CSafeLoader):
    """Unlike kubectl, it tells `min: 0.0` from `min: 0`, and takes `n` for a name."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


# PyYAML alone takes 1e-4 for a string. kubectl takes that, 0o7, y and n for what they look like.
_SweepLoader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), None)
_SweepLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"([-+]?[\d.][\w.+-]*|[yYnN])$"), None)


def load_sweep(data: bytes) -> Any:
    return next(each for each in yaml.load_all(data, _SweepLoader) if each is not None)


def dump(manifests: list[Json]) -> str:
    return yaml.dump_all(manifests, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
