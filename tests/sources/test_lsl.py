import math
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pylsl
import pytest
from support.trackers import Outlet, Reader, marker_outlet, unique, until

from streamgaze import StreamgazeError
from streamgaze.devices import Layout
from streamgaze.sources import inlets, open_source


@pytest.fixture
def outlet():
    with Outlet() as outlet:
        yield outlet


@pytest.fixture
def got(outlet):
    with open_source(outlet.url) as source:
        yield Reader(source).more()


@pytest.fixture
def network(monkeypatch):
    """Edits what searches find: a host name for a source id, or None to hide the stream."""
    hosts, search = {}, inlets.search

    def edited(*args, **options):
        offers = search(*args, **options)
        moved = [(o, hosts.get(o.stream.source_id, o.stream.host)) for o in offers]
        return [o._replace(stream=replace(o.stream, host=host)) for o, host in moved if host]

    monkeypatch.setattr(inlets, "search", edited)
    return hosts


def is_gone(source):
    return "is gone" in (source.problem or "")


def test_the_gaze_stream_is_found_among_others_that_share_its_source_id(outlet):
    others = [
        marker_outlet(source_id="id"),
        pylsl.StreamOutlet(pylsl.StreamInfo("amplifier", "EEG", 8, 500, "float32", "id")),
    ]
    with Outlet(row=[0, 0, 0], channels=[]), open_source("lsl://") as source:
        got = Reader(source).more()
    assert outlet.name in source.description and socket.gethostname() in source.description
    assert source.tracker.pupil_mm
    assert (got.samples == outlet.row).all()
    assert set(got.time) <= set(outlet.stamps)
    assert {chunk.lsl_offset for chunk in got.chunks} == {0}
    with pytest.raises(StreamgazeError, match="holds text"):
        open_source(f"lsl://{others[0].get_info().name()}")


def test_nothing_found_mentions_the_firewall_and_what_is_open(outlet):
    with pytest.raises(StreamgazeError, match=rf"(?s)firewall.*by address.*{outlet.name}"):
        open_source(outlet.url.upper(), wait=0)


def test_twins_are_listed_with_addresses_that_work_and_never_swapped(outlet):
    with Outlet(outlet.name, row=[7] * 6) as twin:
        with pytest.raises(StreamgazeError, match="Several") as error:
            open_source(outlet.url)
        urls = re.findall(r'"(lsl://.*?)"', str(error.value))
        assert len(set(urls)) == 2
        with open_source(urls[0]) as source:
            got = Reader(source).more()
            chosen = twin if got.samples[0, 0] == 7 else outlet
            chosen.close()
            until(lambda: is_gone(source) and source.silent_for > 1.5)
        assert (got.samples == chosen.row).all()


def test_sources_that_look_at_the_same_time_share_one_search(monkeypatch):
    asked, resolve = [], pylsl.resolve_bypred
    monkeypatch.setattr(pylsl, "resolve_bypred", lambda *a: asked.append(a[0]) or resolve(*a))
    with Outlet() as outlet, ThreadPoolExecutor(16) as pool:
        found = list(pool.map(inlets.search, [1.0] * 16))
    assert all(outlet.name in [offer.stream.name for offer in offers] for offers in found)
    assert asked.count("(true())") < 8


def test_unlabelled_channels_need_a_mapping_and_pixels_a_screen():
    with Outlet(row=[1440, 540], channels=[]) as outlet:
        with pytest.raises(StreamgazeError, match="--columns"):
            open_source(outlet.url)
        with pytest.raises(StreamgazeError, match="--screen and --distance"):
            open_source(outlet.url, layout=Layout("x=0,y=1", unit="px"))
        layout = Layout("x=0,y=1", screen="40x22.5cm,1920x1080px", distance="10cm")
        with open_source(outlet.url, layout=layout) as source:
            assert Reader(source).more().samples[-1, :2] == pytest.approx([45, 0])


def test_labels_are_read_from_the_open_inlet():
    labels = ["confidence", "norm_pos_x", "norm_pos_y", *(f"gaze_normal0_{a}" for a in "xyz")]
    channels = [{"label": label} for label in labels]
    row = [1, 0.5, 0.5, 1, 0, 1]
    with Outlet(row=row, channels=channels) as relay, open_source(relay.url) as source:
        got = Reader(source).more()
    assert source.tracker.name == "Pupil Core"
    assert got.samples[-1, 3:5] == pytest.approx([45, 0])


@pytest.mark.parametrize("source_id", ["id", "new id"])
def test_killed_then_restarted(outlet, got, source_id):
    outlet.close()
    until(lambda: is_gone(got.source))
    with Outlet(outlet.name, source_id, row=[7] * 6):
        got.more()
        assert got.source.problem is None
    assert got.restarts == 1
    assert got.samples[-1, 0] == 7


def test_a_stream_that_closed_is_gone_though_a_search_still_lists_it(outlet, got, monkeypatch):
    offers, searches = inlets.search(), []
    monkeypatch.setattr(inlets, "search", lambda *_, **__: searches.append(1) or offers)
    outlet.close()
    until(lambda: len(searches) > 1 and is_gone(got.source))


def test_it_never_moves_to_another_host(network, outlet, got):
    outlet.close()
    until(lambda: is_gone(got.source))
    network["id"] = "other-lab"
    with Outlet(outlet.name, row=[7] * 6) as stranger:
        assert not stranger.outlet.wait_for_consumers(2)
    assert is_gone(got.source)
    assert 7 not in got.samples


def test_a_stall_is_reported_and_is_only_a_gap(outlet, got):
    outlet.paused = True
    until(lambda: got.source.silent_for > 1.5)
    assert "sends no gaze" in got.source.problem
    outlet.paused = False
    assert got.more().restarts == 0


def test_a_network_outage_restarts_the_signal(network, outlet, got):
    outlet.paused, network["id"] = True, None
    until(lambda: is_gone(got.source))
    del network["id"]
    until(lambda: not is_gone(got.source))
    outlet.paused = False
    assert got.more().restarts == 1


def test_absurd_values_and_stamps_do_not_stop_it(outlet, got):
    for stamp in (math.nan, math.inf, outlet.stamps[0]):
        outlet.outlet.push_sample(outlet.row, stamp)
    outlet.row = [math.inf, 1e300, -1, math.nan, 0, 99]
    until(lambda: np.isnan(got.samples[-1]).all())
    outlet.row = [7] * 6
    until(lambda: got.samples[-1, 0] == 7)
    assert np.isfinite(got.time).all()
    assert math.isfinite(got.source.to_lsl(got.time[-1]))


@pytest.mark.parametrize("due", [math.inf, -math.inf], ids=["far ahead", "long past"])
def test_samples_that_nobody_waits_for_come_in_batches(outlet, got, due):
    got.source.due = due
    before = len(got.more(20).chunks)
    arrivals = [chunk.arrived for chunk in got.more(40).chunks[before:]]
    assert np.median(np.diff(arrivals)) > 0.05
    time = got.time.tolist()
    assert time == [t for t in outlet.stamps if time[0] <= t <= time[-1]]


def test_samples_gathered_when_the_outlet_closes_are_kept():
    with Outlet(paused=True) as outlet, ThreadPoolExecutor() as pool:
        reader = inlets.Numbers(inlets.search(1, f"name='{outlet.name}'")[0])
        reader.inlet.open_stream(30)
        outlet.outlet.push_chunk([[7] * 6] * 3, [1.0, 2.0, 3.0])
        until(lambda: reader.inlet.samples_available() == 3)
        pulled = pool.submit(reader.pull, 60, gather=True)
        until(lambda: not reader.inlet.samples_available())
        outlet.close()
    assert pulled.result()[0].tolist() == [1, 2, 3]
    assert (pulled.result()[1] == 7).all()
    with pytest.raises(inlets.gone()):
        reader.pull(0, gather=False)


def test_stamps_on_a_clock_of_their_own_reach_lsl_time_and_so_do_markers():
    cues = marker_outlet()
    with Outlet(offset=1.7e9, drift=3e-4) as outlet, open_source(outlet.url) as source:
        got = Reader(source)
        for jump in (0, -1000, 60):
            outlet.offset += jump
            now = got.more(60) and pylsl.local_clock()
            assert source.to_lsl(outlet.clock(now)) == pytest.approx(now, abs=0.005)
        cues.push_sample(["go"], now)
        assert until(lambda: got.markers)[0].time == pytest.approx(outlet.clock(now), abs=0.005)
        assert got.restarts == 2


def test_marker_streams_may_open_late_restart_and_hold_numbers(got):
    at = pylsl.local_clock()
    kinds = [("string", 0, [b"caf\xe9"]), ("int32", 0, [12]), ("float32", 100, [0, 3, 3, 0, 4])]
    for (form, rate, values), expected in zip(kinds, (1, 2, 4)):
        cues = marker_outlet("cues", form=form, rate=rate)
        assert cues.wait_for_consumers(30)
        for value in values:
            cues.push_sample([value], at)
        until(lambda: len(got.markers) == expected)  # noqa: B023
    assert got.markers == [(at, label, "cues") for label in ("caf\ufffd", "12", "3", "4")]


def test_other_machines_markers_are_read_only_by_name(network, outlet):
    network.update(a="stimulus-pc", b="other-lab")
    wanted, foreign = marker_outlet("wanted", "a"), marker_outlet(unique(), "b")
    ours = marker_outlet(source_id="streamgaze:host:streamgaze:m")
    with open_source(outlet.url, markers=["wanted"]) as source:
        got = Reader(source)
        wanted.push_sample(["go"])
        assert until(lambda: got.markers)[0].label == "go"
        assert not foreign.have_consumers() and not ours.have_consumers()


def test_a_neon_brings_the_events_of_its_own_phone(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "not-the-phone")
    phone, channels = unique("phone"), [{"label": "x"}, {"label": "y"}]
    own, other = (marker_outlet(f"{name}_Neon Events", "events") for name in (phone, "other"))
    neon = Outlet(f"{phone}_Neon Gaze", row=[816, 600], channels=channels)
    with neon, open_source(neon.url) as source:
        got = Reader(source).more()
        own.push_sample(["recording.begin"], 12.5)
        assert until(lambda: got.markers)[0][:2] == (12.5, "recording.begin")
        assert not other.have_consumers()
    assert got.samples[-1, :2] == pytest.approx([0, 0], abs=0.5)


def test_a_marker_name_on_two_hosts_is_not_guessed(network, outlet, caplog):
    network.update(a="stimulus-pc", b="other-lab")
    twins = marker_outlet("cues", "a"), marker_outlet("cues", "b")
    with open_source(outlet.url, markers=["cues", "absent"]) as source:
        source.drain()
        assert not any(twin.have_consumers() for twin in twins)
    assert "several hosts, ['other-lab', 'stimulus-pc']" in caplog.text
    assert "no marker stream 'absent'" in caplog.text
