"""Predictions in the browser: a live page, and the same timeline for a recording."""

from streamgaze.live.dashboard.page import Dashboard
from streamgaze.live.dashboard.report import write_report

__all__ = ["Dashboard", "write_report"]
