import pytest

from streamgaze.sources import Source, inlets, lsl


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    """Save each test the wait for marker streams. They are still found, a moment later."""
    monkeypatch.setattr(Source, "_finds_markers", True)
    monkeypatch.setattr(lsl, "FIRST_SEARCH", inlets.ROUND)
