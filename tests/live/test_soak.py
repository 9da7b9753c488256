import numpy as np
import pytest

from benchmarks.soak import soak

RATE, SECONDS = 1000, 480
LEAK = (
    "from streamgaze.live.outputs.recorder import Recorder; kept, gaze = [], Recorder.gaze;"
    "Recorder.gaze = lambda *given: kept.append(given) or gaze(*given)"
)


@pytest.mark.parametrize("leak", ["", LEAK], ids=["sound", "with a leak planted"])
def test_a_short_soak_loses_no_sample_and_shows_any_growth(leak):
    result = soak(SECONDS, stretches=6, speed=40, name="short-soak", rate=RATE, prelude=leak)
    assert (result.sent, result.missing, result.extra) == (RATE * SECONDS, 0, 0)
    assert all(result.latencies)
    assert set(+result.received) == {"lsl", "page", "ws", "udp", "osc"}
    assert result.referenced > 0
    # A sample that is kept takes 56 bytes. The median passes over a backlog's one-off growth.
    grown = np.median(np.diff(result.megabytes)) * 1e6 / (result.sent / len(result.megabytes))
    assert (grown > 28) == bool(leak), f"{grown:.0f} bytes a sample"
