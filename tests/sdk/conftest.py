import pytest

from tests.sdk.fake_operator import FakeOperator


@pytest.fixture
def operator(tmp_path):
    operator = FakeOperator(tmp_path)
    yield operator
    operator.close()
