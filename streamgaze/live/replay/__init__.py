"""Serve a recording as if a tracker were making it now."""

from streamgaze.live.replay.lsl import serve_lsl
from streamgaze.live.replay.player import Replay
from streamgaze.live.replay.pupil import serve_pupil

__all__ = ["Replay", "serve_lsl", "serve_pupil"]
