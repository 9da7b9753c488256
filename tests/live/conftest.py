import pytest

from streamgaze.live import feed


@pytest.fixture
def patient(monkeypatch):
    """However loaded the machine is, nothing counts as a backlog."""
    monkeypatch.setattr(feed, "MAX_WAIT", 600)
