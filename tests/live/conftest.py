import pytest

from streamgaze.live import backlog


@pytest.fixture
def patient(monkeypatch):
    """However loaded the machine is, nothing counts as a backlog."""
    monkeypatch.setattr(backlog, "MAX_WAIT", 600)
