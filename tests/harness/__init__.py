"""A real cluster for tests. `tests/conftest.py` offers it as the `cluster` fixture."""

from tests.harness.api import ApiError
from tests.harness.cluster import Cluster
from tests.harness.operator import Operator
from tests.harness.waiting import wait_for

__all__ = ["ApiError", "Cluster", "Operator", "wait_for"]
