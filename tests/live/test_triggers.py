from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamgaze.analysis.trigger_scores import score
from streamgaze.errors import StreamgazeError
from streamgaze.models import Prediction
from streamgaze.pipeline.triggers import Change, Trigger, TriggerSettings

NAMES = {"e": "external", "i": "internal", "?": "unknown"}


def predicted(second, state, window=8):
    if state == "unknown":
        return Prediction.unknown("s", 100 + second, second, window, "eyes shut")
    return Prediction("s", 100 + second, second, window, "ok", None, state, {state: 0.8}, state, 1)


def follow(script, dwell=0, refractory=0):
    """A letter a second. A capital comes from a backlog, and a space is no window at all."""
    trigger = Trigger(TriggerSettings(8, dwell, refractory), step=1)
    changes = (
        trigger.update(predicted(second, NAMES[letter.lower()]), late=letter.isupper())
        for second, letter in enumerate(script)
        if letter != " "
    )
    return [(change.elapsed, change.state) for change in changes if change]


@pytest.mark.parametrize(
    ("script", "dwell", "refractory", "expected"),
    [
        ("eeii", 0, 0, [(0, "external"), (2, "internal")]),
        ("eeeiieiii", 2, 0, [(2, "external"), (8, "internal")]),
        ("eiiiii", 0, 4, [(0, "external"), (4, "internal")]),
        ("eiie", 0, 4, [(0, "external")]),
        ("e?", 0, 60, [(0, "external"), (1, "unknown")]),
        ("eeeii?iii", 2, 0, [(2, "external"), (5, "unknown"), (8, "internal")]),
        ("i?iiii", 0, 4, [(0, "internal"), (1, "unknown"), (4, "internal")]),
        ("???", 0, 0, []),
        ("ii   iii", 2, 0, [(7, "internal")]),
        ("eeeiiIiii", 2, 3, [(2, "external"), (8, "internal")]),
        ("IIIIII", 0, 0, []),
        ("eIIII", 0, 2, [(0, "external"), (3, "unknown")]),
        ("eEEEE", 0, 2, [(0, "external")]),
    ],
)
def test_changes_worked_out_by_hand(script, dwell, refractory, expected):
    assert follow(script, dwell, refractory) == expected


@given(st.text("eeiiEI? ", max_size=80), st.integers(0, 4), st.integers(0, 6))
def test_every_trigger_has_dwelt_and_rested(script, dwell, refractory):
    changes = follow(script, dwell, refractory)
    fired = [(second, state) for second, state in changes if state != "unknown"]
    for second, state in fired:
        assert script[second - dwell : second + 1] == state[0] * (dwell + 1)
    assert all(b[0] - a[0] >= refractory for a, b in pairwise(fired))
    assert all(a[1] != b[1] for a, b in pairwise(changes))


def test_only_the_named_window_drives_it():
    trigger = Trigger(TriggerSettings(None, 0, 0).among((3, 8)), step=1)
    assert trigger.update(predicted(3, "internal", window=3)) is None
    change = trigger.update(predicted(8, "internal"))
    assert change == Change("s", 108, 8, 8, "internal", "unknown", 0.8, None)
    assert trigger.update(predicted(9, "unknown")).reason == "eyes shut"


def test_bad_settings_name_the_remedy():
    with pytest.raises(StreamgazeError, match="Choose 3 or 8"):
        TriggerSettings(5).among((3, 8))
    with pytest.raises(StreamgazeError, match="0 or more"):
        TriggerSettings(dwell=float("nan"))


def test_score_counts_delays_misses_and_false_triggers():
    spans = [
        (0, 30, "external"),
        (30, 60, "internal"),
        (60, 90, "external"),
        (100, 130, "internal"),
    ]
    fired = [(9, "external"), (34, "internal"), (40, "external"), (45, "unknown")]
    fired += [(50, "internal"), (95, "external"), (110, "internal")]
    changes = [
        Change("s", time, time, 8, state, "", None, None, cue=time in (20, 34, 110))
        for time, state in [(20, "internal"), *fired]
    ]
    result = score(changes, spans)
    assert (result.switches_to.total(), result.delays, result.false.total()) == (3, [4, 10], 2)
    assert list((result + result).lines()) == [
        "to external: followed 0 of 2 switches; 0.50 false triggers a minute (2)",
        "to internal: followed 4 of 4 switches, median delay 7.0 s; "
        "0.50 false triggers a minute (2)",
        "cues in 4.0 labelled minutes: 6, 67% of them right",
    ]
