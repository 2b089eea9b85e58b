import pytest


@pytest.fixture
def operator(cluster):
    """An operator that logs no traceback, whatever the test does to it."""
    running = cluster.start_operator(forked=True)
    yield running
    assert "Traceback" not in running.log(), running.log()[-6000:]
