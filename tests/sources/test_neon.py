import socket
import struct

import numpy as np
import pylsl
import pytest
from pupil_labs.realtime_api.models import DiscoveredDeviceInfo
from support.neon import LAYOUTS, RTP_RATE, Phone, payload, pixel
from support.trackers import Reader, free_port, marker_outlet, until

from streamgaze import Predictor, StreamgazeError, read, simulate
from streamgaze.devices.cleaning import cleaned
from streamgaze.gaze import Gaze
from streamgaze.sources import open_source, reachable

NAN = np.nan
EXPECTED = {
    9: [20, 10, NAN, NAN, NAN, NAN],
    17: [21, 10, NAN, 19, 10, NAN],
    25: [21, 10, NAN, 19, 10, NAN],
    65: [20, 10, 3.5, NAN, NAN, 4.5],
    89: [20, 10, 3.5, NAN, NAN, 4.5],
    105: [21, 10, 3.5, 19, 10, 4.5],
}


@pytest.fixture
def phone():
    with Phone(offset=-12.5) as phone:
        yield phone


@pytest.fixture
def got(phone):
    with open_source(phone.url) as source:
        yield Reader(source).more()


def says(source, words):
    return until(lambda: words in (source.problem or ""))


def clock_error(source, phone):
    before, theirs, after = pylsl.local_clock(), phone.now(), pylsl.local_clock()
    return max(abs(source.to_lsl(theirs) - local) for local in (before, after))


def test_all_six_layouts_come_out_in_degrees_with_no_sample_dropped(phone, got):
    for layout in LAYOUTS:
        phone.payload, since = lambda t, layout=layout: payload(layout), phone.now()
        until(lambda: got.time[-1] > since + 0.05)  # noqa: B023
        np.testing.assert_allclose(got.samples[-1], EXPECTED[layout], atol=0.01)
        assert got.source.tracker.combined == np.isnan(EXPECTED[layout][3])
    np.testing.assert_allclose(np.diff(got.time), 0.005, atol=1e-4)
    assert "Neon on phone 'Lab phone' at 127.0.0.1" in got.source.description


@pytest.mark.parametrize("lost", [{"aperture": 0.2}, {"worn": False}])
def test_shut_lids_and_glasses_off_the_head_are_missing(phone, got, lost):
    phone.payload = lambda t: payload(89, **lost)
    until(lambda: np.isnan(got.samples[-1]).all())


def test_without_eyelids_a_blink_event_marks_the_gaze_before_it():
    with Phone(65, eye_events=True) as phone, open_source(phone.url) as source:
        got = Reader(source).more()
        until(lambda: phone.playing("eye_events"))
        end = phone.now()
        phone.blink(end - 0.15, end)
        until(lambda: got.time[-1] > end + 0.05)
    inside = (got.time >= end - 0.15) & (got.time <= end)
    assert inside.sum() in (30, 31)
    np.testing.assert_array_equal(np.isnan(got.samples[:, 0]), inside)


@pytest.mark.parametrize("layout", [9, 25, 89])
def test_gaze_waits_for_no_blink_events_without_eye_state_or_with_eyelids(layout):
    with Phone(layout, eye_events=True) as phone, open_source(phone.url) as source:
        got = Reader(source).more()
        until(lambda: phone.playing("eye_events"))
        until(lambda: phone.now() - got.more(1).time[-1] < 0.3)


@pytest.fixture(params=["simulated", "real"])
def recording(request, tmp_path):
    """A phone's own files, whose blink events last longer than its lids are shut."""
    if request.param == "real":
        return request.getfixturevalue("shared_data") / "formats/neon_native/single_part"
    gaze = simulate(8, state="internal", seed=3)
    shut, stamps = np.isnan(gaze.samples[:, 0]), (gaze.time * 1e9).astype("<i8") + 17 * 10**17
    state = np.full((len(shut), 20), 4, "<f4")
    state[shut, 16::3] = 0.1
    edges = stamps[np.flatnonzero(np.diff(shut))].reshape(-1, 2)
    files = {
        "gaze": np.array(pixel(*np.nan_to_num(gaze.samples[:, :2]).T), "<f4").T,
        "eye_state": state,
        "blinks": np.array([(4, a - 5 * 10**7, b + 10**8) for a, b in edges], "<i4,<i8,<i8"),
    }
    for name, data in files.items():
        (tmp_path / f"{name} ps1.raw").write_bytes(data.tobytes())
        stamps[: len(data)].tofile(tmp_path / f"{name} ps1.time")
    (tmp_path / "eye_state.dtype").write_text(str([(f"f{k}", "float32") for k in range(20)]))
    return tmp_path


def test_a_recording_gives_the_same_predictions_from_its_files_and_through_the_phone(recording):
    points = np.fromfile(recording / "gaze ps1.raw", "<f4").reshape(-1, 2)
    states = np.fromfile(recording / "eye_state ps1.raw", "<f4").reshape(-1, 20)
    stamps = np.fromfile(recording / "gaze ps1.time", "<i8")
    settings = {"payload": None, "calibrated": False, "eye_events": True}
    with Phone(**settings) as phone, open_source(phone.url) as source:
        got = Reader(source)
        until(lambda: phone.playing("gaze"))
        times = phone.now() + (stamps - stamps[0]) / 1e9
        for sent, (t, point, state) in enumerate(zip(times, points, states), 1):
            phone.send("gaze", struct.pack("!ffB20f", *point, 255, *state), t)
            if sent % 100 == 0 or sent == len(times):
                until(lambda sent=sent: len(got.time) == sent)
    live, stored = (
        Predictor("default", windows=3, device="cpu").push(gaze.time, gaze.samples)
        for gaze in (cleaned(Gaze(got.time, got.samples)), read(recording))
    )
    assert len(live) >= 20
    assert [p.label for p in live] == [p.label for p in stored]
    for ours, theirs in zip(live, stored):
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=0.01)


@pytest.mark.parametrize("kind", [{"invisible": True}, {"calibrated": False}])
def test_a_typical_camera_stands_in_for_a_missing_calibration(kind, caplog):
    with Phone(**kind) as phone, open_source(phone.url) as source:
        got = Reader(source).more()
    assert np.isfinite(got.samples[:, :2]).all()
    assert (source.tracker.name == "Pupil Invisible") == phone.invisible
    assert ("typical" in caplog.text) != phone.invisible


def test_clock_offset_and_events_both_ways(phone, got):
    cues = marker_outlet("cues")
    until(lambda: phone.listeners and cues.have_consumers())
    until(lambda: clock_error(got.source, phone) < 0.005)
    now = phone.now()
    got.source.annotate("streamgaze:internal", now, window=8)
    assert until(lambda: phone.events) == [
        {"name": "streamgaze:internal", "timestamp": round(now * 1e9)}
    ]
    phone.event("trial 1", now)
    until(lambda: got.markers)
    cues.push_sample(["go"], got.source.to_lsl(now))
    until(lambda: len(got.markers) == 2)
    assert got.markers == [
        (pytest.approx(now, abs=1e-6), "trial 1", "events"),
        (pytest.approx(now, abs=0.005), "go", "cues"),
    ]
    phone.offset += 300
    until(lambda: got.restarts and clock_error(got.source, phone) < 0.005)


def test_nothing_listening_names_the_address():
    port = free_port()
    with pytest.raises(StreamgazeError, match=rf"127.0.0.1:{port}.*firewall"):
        open_source(f"neon://127.0.0.1:{port}", wait=0)


@pytest.fixture
def names(monkeypatch):
    """The names that the system resolves. aiohttp's own resolver, like c-ares, knows none."""
    known, system = {"127.0.0.1": "127.0.0.1"}, socket.getaddrinfo

    def lookup(host, *args, **options):
        if host not in known:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return system(known[host], *args, **options)

    async def refuse(*args, **options):
        raise OSError(None, "Domain name not found")

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr("aiohttp.connector.DefaultResolver.resolve", refuse)
    return known


def test_the_default_name_is_resolved_by_the_system_and_remembered(phone, names):
    url = f"neon://:{phone.port}"
    with pytest.raises(StreamgazeError, match=r"neon\.local.*IP address"):
        open_source(url, wait=0)
    names["neon.local"] = "127.0.0.1"
    with open_source(url, wait=0) as source:
        got = Reader(source).more()
        until(lambda: phone.listeners)
        del names["neon.local"]
        phone.close()
        says(source, "No Companion app answers at neon.local")
        with Phone(port=phone.port):
            assert got.more().restarts == 1


def test_glasses_may_be_plugged_in_later():
    with Phone(glasses=False) as phone, open_source(phone.url) as source:
        says(source, "Plug them in")
        phone.glasses = True
        assert Reader(source).more().restarts == 0


def test_killed_then_replaced_by_another_phone_then_back(phone, got):
    phone.close()
    says(got.source, "No Companion app answers")
    count = len(got.time)
    with Phone(port=phone.port, device_id="someone else's"):
        says(got.source, "Another phone")
    assert len(got.time) == count
    with Phone(port=phone.port, offset=50) as again:
        assert got.more().restarts == 1
        until(lambda: clock_error(got.source, again) < 0.005)


def test_a_stall_is_an_outage(phone, got):
    phone.stalled = True
    until(lambda: got.source.problem and got.source.silent_for > 2)
    phone.stalled = False
    assert got.more().restarts == 1


def test_malformed_packets_are_counted_and_gaze_goes_on(phone, got, capfd):
    until(lambda: phone.listeners)
    phone.send("gaze", b"eleven byte")
    phone.send("gaze", b"")
    phone.send_datagram("gaze", b"x")
    phone.tell({"model": "FromTheFuture", "data": {}})
    phone.tell({"model": "Event", "data": {"timestamp": "noon"}})
    until(lambda: got.source.malformed == 4)
    assert got.more().restarts == 0
    np.testing.assert_allclose(np.diff(got.time), 0.005, atol=1e-4)
    assert "Traceback" not in capfd.readouterr().err


def test_time_runs_on_when_the_rtp_clock_wraps():
    with Phone(rtp_start=2**32 - int(2.5 * RTP_RATE)) as phone, open_source(phone.url) as source:
        got = Reader(source).more(500)
    np.testing.assert_allclose(np.diff(got.time), 0.005, atol=1e-4)


def test_reachable_gives_an_address_for_each_announced_phone(monkeypatch):
    async def announced(wait):
        for _ in range(2):
            name = "PI monitor:Lab phone:abc._http._tcp.local."
            yield DiscoveredDeviceInfo(name, "neon.local.", 8080, ["127.0.0.1"])

    monkeypatch.delenv("STREAMGAZE_NO_MDNS", raising=False)
    monkeypatch.setattr("pupil_labs.realtime_api.discover_devices", announced)
    found = reachable(0.1, pupil=f"127.0.0.1:{free_port()}")
    assert [entry for entry in found if not entry.url.startswith("lsl")] == [
        ("neon://127.0.0.1:8080", "gaze", "Companion phone 'Lab phone'")
    ]
