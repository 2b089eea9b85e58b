import pytest

from tests.docs.pages import write_tutorial_files
from trialyard.sandbox.processes import carrying


@pytest.fixture
def home(tmp_path):
    """A user's own folder. Afterwards, nothing of a sandbox may be left."""
    for name in ("work", "tmp"):
        (tmp_path / name).mkdir()
    write_tutorial_files(tmp_path / "work")
    yield tmp_path / "work"
    assert list((tmp_path / "tmp").iterdir()) == []
    assert carrying("STARTED_IN", str(tmp_path / "work")) == []
