import pytest

from tests.sdk.stand_in import StandIn


@pytest.fixture
def operator(tmp_path):
    stand_in = StandIn(tmp_path)
    yield stand_in
    stand_in.close()
