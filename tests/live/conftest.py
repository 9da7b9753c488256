import pytest

from streamgaze.live import iterator, loop


@pytest.fixture
def patient(monkeypatch):
    """However loaded the machine is, nothing counts as a backlog."""
    for module in (loop, iterator):
        monkeypatch.setattr(module, "MAX_WAIT", 600)
