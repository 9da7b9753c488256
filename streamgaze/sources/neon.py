"""Gaze, blinks and events from the Companion app of Neon and Pupil Invisible."""

import asyncio
import contextlib
import logging
import socket
import struct
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Any

import aiohttp
from pupil_labs.realtime_api import (
    BlinkEventData,
    Device,
    DeviceError,
    RTSPEyeEventStreamer,
    RTSPGazeStreamer,
    RTSPRawStreamer,
)
from pupil_labs.realtime_api.models import APIPath, Event, Sensor, Status
from pupil_labs.realtime_api.time_echo import TimeOffsetEstimator

from streamgaze.devices import Layout, neon
from streamgaze.devices.geometry import Camera
from streamgaze.gaze import Marker
from streamgaze.liblsl import local_clock
from streamgaze.sources.address import Endpoint
from streamgaze.sources.base import TICK, Source, Unavailable
from streamgaze.sources.clock import Lag
from streamgaze.sources.neon_datums import Datums

TIMEOUT = 2.0
"""Seconds that the phone has to answer a request."""
FIRST_PACKET = 8.0
"""Seconds that a new stream has to start. Its packets are void until the first sender report."""
STALL = 1.5
"""Seconds of silence after which the stream is opened anew."""
ECHO_EVERY = 0.25

_NETWORK = (OSError, asyncio.TimeoutError, aiohttp.ClientError)

# These libraries log a traceback for each fault, and each is reported here in words.
for _library in ("aiortsp", "rtp", "pupil_labs.realtime_api"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class NeonSource(Source):
    """Each session is one event loop, and ends when gaze stops. It never moves to another phone."""

    def __init__(self, url: str, address: Endpoint, layout: Layout, markers: Sequence[str]):
        super().__init__(url, markers)
        self._address = address
        self._ip = ""
        self._phone: str | None = None
        self._recording: str | None = None
        self._arrivals: Lag | None = Lag()
        self._events: deque[tuple[str, float]] = deque(maxlen=1000)

    def annotate(self, label: str, t: float, **extra: Any) -> None:
        """An event has a name and a time, so ``extra`` is left out."""
        self._events.append((label, t))

    def _session(self) -> None:
        self._resolve()
        asyncio.run(self._visit())

    def _resolve(self) -> None:
        """Ask the system for the phone's IP address, and keep the last one if it has none now.

        The maker's client would ask c-ares, which knows no ``.local`` names.
        """
        with contextlib.suppress(OSError, UnicodeError):
            found = socket.getaddrinfo(*self._address, socket.AF_INET, socket.SOCK_STREAM)
            self._ip = str(found[0][4][0])
        if not self._ip:
            raise Unavailable(self._no_reply())

    async def _visit(self) -> None:
        asyncio.get_running_loop().set_exception_handler(self._on_stray_error)
        async with Device(self._ip, self._address.port) as device:
            try:
                status = await self._status(device)
                self._decoder = await self._identify(device, status)
            except _NETWORK:
                raise Unavailable(self._no_reply()) from None
            self.tracker, name = self._decoder.tracker, status.phone.device_name
            self._connect(
                f"{self.tracker.name} on phone {name!r} at {self._address}",
                "Check the glasses' cable and the Wi-Fi, and let UDP through the firewall.",
            )
            if not (gaze := self._stream_url(status.direct_gaze_sensor())):
                raise Unavailable(f"{self.description} has no glasses connected. Plug them in.")
            jobs: list[tuple[Any, Any]] = [
                (self._keep_time, status.phone.time_echo_port),
                (self._receive_events, device),
                (self._post_events, device),
            ]
            if blinks := self._stream_url(status.direct_eye_events_sensor()):
                self._decoder.blink_events = True
                jobs.append((self._receive_blinks, blinks))
            await self._supervise(gaze, jobs)
            await self._post_events(device)

    async def _status(self, device: Device) -> Status:
        try:
            status = await asyncio.wait_for(device.get_status(), TIMEOUT)
        except (DeviceError, ValueError, KeyError, TypeError):
            raise Unavailable(self._no_reply()) from None
        self._phone = self._phone or status.phone.device_id
        if status.phone.device_id != self._phone:
            raise Unavailable(
                f"Another phone, {status.phone.device_name!r}, now answers at {self._address}, and "
                "is not read. Bring the first one back, or start again with its IP address."
            )
        return status

    async def _identify(self, device: Device, status: Status) -> Datums:
        if str(status.hardware.version).startswith("1"):  # None without glasses
            return Datums(neon.INVISIBLE, neon.INVISIBLE_CAMERA)
        try:
            own = await asyncio.wait_for(device.get_calibration(), TIMEOUT)
            camera = Camera(own.scene_camera_matrix, own.scene_distortion_coefficients)
        except (DeviceError, ValueError, IndexError):
            camera = neon.NEON_CAMERA
            if self._last is None and self._stream_url(status.direct_gaze_sensor()):
                self._note("the phone gave no camera calibration, so a typical one is used")
        return Datums(neon.NEON, camera)

    def _stream_url(self, sensor: Sensor | None) -> str | None:
        """At the address that is known to work: the phone may report another interface's."""
        return sensor._replace(ip=self._ip).url if sensor else None

    async def _supervise(self, url: str, jobs: list[tuple[Any, Any]]) -> None:
        """Run the jobs beside the gaze stream. Returns when closing, and raises if gaze stops."""
        tasks = [asyncio.create_task(_repeat(*job)) for job in jobs]
        gaze = asyncio.create_task(self._receive_gaze(url))
        heard, deadline = self._heard, local_clock() + FIRST_PACKET
        while not (self._closing.is_set() or gaze.done()):
            await asyncio.sleep(TICK)
            self._tick(False)
            if self.silent_for > STALL if self._heard != heard else local_clock() > deadline:
                break
        await _end([gaze, *tasks])
        if not self._closing.is_set():
            raise Unavailable(self._silence)

    async def _receive_gaze(self, url: str) -> None:
        async with RTSPGazeStreamer(url, log_level=logging.ERROR) as streamer:
            watch = asyncio.create_task(_until_hung_up(streamer))
            try:
                await self._each(streamer, lambda datum: self._take_gaze(streamer, datum))
            finally:
                watch.cancel()

    async def _receive_blinks(self, url: str) -> None:
        async with RTSPEyeEventStreamer(url, log_level=logging.ERROR) as streamer:
            await self._each(streamer, self._take_eye_event)

    async def _each(self, streamer: RTSPRawStreamer, take: Callable[[Any], None]) -> None:
        """The client gives up at the first packet that it cannot read. Go on with the next."""
        while True:
            try:
                async for datum in streamer.receive():
                    take(datum)
                return
            except (KeyError, struct.error):
                self._reject("a packet of unknown layout")

    def _take_gaze(self, streamer: RTSPRawStreamer, datum: Any) -> None:
        self._tick(True)
        t = self._decoder.add(datum, streamer.reader.get_rtpmap()["clockRate"])
        if self._arrivals:
            now = local_clock()
            self._clock.set(self._arrivals.add(t, now), now)
        due = self.due is None or t - self._decoder.hold >= self.due
        if (due or self._decoder.waiting > TICK) and streamer.reader.queue.empty():
            self._emit(*self._decoder.release())

    def _take_eye_event(self, event: Any) -> None:
        if isinstance(event, BlinkEventData):
            self._decoder.blinks.append((event.start_time_ns / 1e9, event.end_time_ns / 1e9))

    async def _keep_time(self, port: int | None) -> None:
        """Echo the phone's clock. Until that works, the arrivals give the offset."""
        if port is None:
            await asyncio.Future()
        reader, writer = await asyncio.open_connection(self._ip, port)
        with contextlib.closing(writer):
            while True:
                for _ in range(3):
                    asked = TimeOffsetEstimator.request_time_echo(_lsl_ms, reader, writer)
                    echo = await asyncio.wait_for(asked, TIMEOUT)
                    now, offset = local_clock(), echo.time_offset_ms / 1e3
                    margin = (echo.roundtrip_duration_ms / 2 + 1.5) / 1e3  # it counts whole ms
                    self._clock.probe(now - margin, now - offset, now + margin)
                self._arrivals = None
                await asyncio.sleep(ECHO_EVERY)

    async def _receive_events(self, device: Device) -> None:
        # The client's status_updates ends at a model that it does not know, or repeats the last.
        async with device.active_session.ws_connect(device.api_url(APIPath.STATUS, "ws")) as news:
            async for message in news:
                try:
                    self._take_update(message.json())
                except (KeyError, TypeError, ValueError, AttributeError):
                    self._reject("a malformed status message")

    def _take_update(self, update: dict[str, Any]) -> None:
        if update["model"] == "Event":
            event = Event.from_dict(update["data"])
            label = str(event.name or "event")
            self._emit_marker(Marker(event.timestamp / 1e9, label, "events"))
        elif update["model"] == "Recording" and update["data"]["action"] == "START":
            before, self._recording = self._recording, update["data"]["id"]
            if self._recording != before:
                self.on_recording()

    async def _post_events(self, device: Device) -> None:
        while self._events:
            label, t = self._events.popleft()
            await asyncio.wait_for(device.send_event(label, round(t * 1e9)), TIMEOUT)

    def _on_stray_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if "handle" in context:  # a callback, which here means a datagram; the rest are retried
            self._reject("a datagram that is not RTP")

    def _no_reply(self) -> str:
        return (
            f"No Companion app answers at {self._address}. Open the app, join the same network, "
            "and connect by the IP address under its Stream icon (neon://ADDRESS): a firewall or "
            "campus Wi-Fi can block names such as neon.local."
        )


async def _repeat(job: Callable[[Any], Any], argument: Any) -> None:
    """Keep a side channel going, whatever ends it: gaze does not depend on it."""
    while True:
        with contextlib.suppress(Exception):
            await job(argument)
        await asyncio.sleep(TICK)


async def _end(ours: list[asyncio.Task[None]]) -> None:
    """Cancel until nothing is left: the client's farewell to a phone that is gone takes 10 s."""
    tasks: Collection[asyncio.Task[None]] = ours
    while tasks:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=TICK)
        await asyncio.sleep(0.02)  # a phone that is there has its farewell by then
        tasks = asyncio.all_tasks() - {asyncio.current_task()}


async def _until_hung_up(streamer: RTSPRawStreamer) -> None:
    """End the stream as soon as the phone closes it. The client itself looks once a second."""
    reader = streamer.reader
    while reader.connection is None or reader.connection.running:
        await asyncio.sleep(TICK)
    reader.queue.put_nowait(None)


def _lsl_ms() -> int:
    return int(local_clock() * 1000)
