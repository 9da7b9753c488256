"""Gaze, or gaze on one surface, and annotations from Pupil Capture's network API."""

import contextlib
import math
import time
from collections.abc import Sequence
from typing import Any

import zmq

from streamgaze.devices import Layout, pupil_core
from streamgaze.devices.channels import listing
from streamgaze.devices.pupil_surface import SurfaceDecoder
from streamgaze.gaze import SILENCE
from streamgaze.liblsl import local_clock
from streamgaze.sources.address import Endpoint, surface_in
from streamgaze.sources.base import TICK, Source, Unavailable
from streamgaze.sources.pupil_remote import AnnotationSender, Remote, connect

ASK_EVERY = 0.15
"""Seconds between readings of Capture's clock, which also show that it is still there."""
_BATCH = 1000
_RECORDING = b"notify.recording.started"
_TICK_MS = int(TICK * 1000)


class PupilSource(Source):
    """One thread reads the backbone. Another asks Pupil Remote for the time and the port."""

    def __init__(self, url: str, address: Endpoint, layout: Layout, markers: Sequence[str]):
        super().__init__(url, markers)
        self._address = address
        self._remote = Remote(address)
        self._annotator: AnnotationSender | None = None
        name = surface_in(url)
        self._surface = SurfaceDecoder(name, layout) if name else None
        self._decoder = self._surface or pupil_core.CoreDecoder()
        self.tracker = self._decoder.tracker
        self._backbone: Endpoint | None = None
        self._outages = 0
        """How often Capture has gone, come back or moved its backbone."""

    def annotate(self, label: str, t: float, **extra: Any) -> None:
        if self._annotator is None:
            annotator = self._annotator = AnnotationSender(self._address)
            self._spawn(lambda: annotator.run(self._closing))
        self._annotator.put(label, t, extra)

    def close(self) -> None:
        super().close()
        self._remote.close()

    def _session(self) -> None:
        if self._backbone is None:
            self._backbone = self._remote.backbone()
            if self._backbone is None:
                raise Unavailable(self._no_reply())
            self._measure_clock()
            capture = f"Pupil Capture {self._remote.ask(b'v') or ''} at {self._address}"
            surface = f"The surface {self._surface.name!r} of " if self._surface else ""
            self._connect(surface + capture, self._advice())
            self._spawn(self._keep_asking)
        sockets = [self._subscribe()]
        try:
            self._read(sockets)
        finally:
            for socket in sockets:
                socket.close()

    def _subscribe(self) -> zmq.Socket:
        assert self._backbone
        gaze = b"surfaces" if self._surface else b"gaze"
        return connect(zmq.SUB, self._backbone, b"annotation", _RECORDING, gaze)

    def _read(self, sockets: list[zmq.Socket]) -> None:
        """A subscription does not say when it is dead. So in silence a second one is opened beside
        it, and whichever brings gaze first is kept."""
        outages = self._outages
        while not self._closing.is_set():
            if spare := self._spare():
                time.sleep(spare)
            ready = [s for s, _ in zmq.zmq_poll([(s, zmq.POLLIN) for s in sockets], _TICK_MS)]
            back, outages = outages != self._outages, self._outages
            if back and self.silent_for > ASK_EVERY:
                self._interrupt()
            payloads = self._receive(ready[0]) if ready else []
            self._decode(payloads)
            if ready:
                _keep(sockets, ready[0])
            elif back or (len(sockets) == 1 and self.silent_for > SILENCE):
                _keep(sockets, sockets[0])
                sockets.append(self._subscribe())
        self._decode(self._receive(sockets[0]))

    def _receive(self, socket: zmq.Socket) -> list[Any]:
        """The gaze datums that are waiting. Annotations are emitted on the way."""
        payloads: list[Any] = []
        with contextlib.suppress(zmq.Again):
            for _ in range(_BATCH):
                topic, *rest = socket.recv_multipart(zmq.NOBLOCK)
                payload = rest[0] if rest else b""
                if topic.startswith(b"gaze"):
                    payloads.append(payload)
                elif topic.startswith(b"surfaces"):
                    payloads += self._take_surface(payload)
                elif topic.startswith(_RECORDING):
                    self._ask_time()  # experiments set the clock just before they record
                    self.on_recording()
                else:
                    self._take_annotation(payload)
        return payloads

    def _take_surface(self, payload: bytes) -> list[Any]:
        assert self._surface
        others = len(self._surface.others)
        try:
            datums = self._surface.gaze_in(pupil_core.unpack(payload))
        except pupil_core.MALFORMED:
            self._reject("a malformed surface message")
            return []
        if len(self._surface.others) > others:
            self._connect(self.description, self._advice())
        return datums

    def _advice(self) -> str:
        """What to do when Capture answers and sends no gaze."""
        calibrate = "Calibrate in Capture (press C), and check that the eye cameras run."
        if self._surface is None:
            return calibrate
        others = list(self._surface.others)
        seen = f" (it sees {listing(others)})" if others else ""
        return f"Check that Capture's Surface Tracker runs and sees that surface{seen}. {calibrate}"

    def _decode(self, payloads: list[Any]) -> None:
        self._check_suspend()
        arrived, before = time.perf_counter(), self._decoder.malformed
        rows = self._decoder.push(payloads) if payloads else None
        damaged = self._decoder.malformed - before
        for _ in range(damaged):
            self._reject("a malformed gaze message")
        if rows and damaged < len(payloads):
            self._heard, self._cause = arrived, None
            self._emit(*rows)
        else:
            self._tick(False)

    def _take_annotation(self, payload: bytes) -> None:
        try:
            marker = pupil_core.annotation(pupil_core.unpack(payload))
        except pupil_core.MALFORMED:
            return self._reject("a malformed annotation")
        self._emit_marker(marker)

    def _measure_clock(self) -> None:
        self._ask_time()

    def _ask_time(self) -> bool:
        """Read Capture's clock until the offset is sharp. Returns whether Capture answers."""
        for _ in range(4):
            sent, reply, received = local_clock(), self._remote.ask(b"t"), local_clock()
            if reply is None:
                return False
            with contextlib.suppress(ValueError), self._lock:
                if math.isfinite(remote := float(reply)):
                    self._clock.probe(sent, remote, received)
            if self._clock.uncertainty < 1e-3:
                break
        return True

    def _keep_asking(self) -> None:
        away = False
        while not self._closing.wait(0.0 if away else ASK_EVERY):
            if self.silent_for < ASK_EVERY:
                self._ask_time()
                away = False
            elif backbone := self._remote.backbone():
                if away or backbone != self._backbone:
                    self._backbone = backbone
                    self._outages += 1
                self._ask_time()
                away, self._cause = False, None
            else:
                if not away and self.silent_for > SILENCE:
                    away = True
                    self._outages += 1
                self._cause = self._no_reply()
                self._closing.wait(TICK)

    def _no_reply(self) -> str:
        return (
            f"Pupil Capture does not answer at {self._address}. Start Capture, and check the port "
            "in its Network API menu (pupil://HOST:PORT). From another machine, connect by IP "
            "address and allow Capture through the firewall."
        )


def _keep(sockets: list[zmq.Socket], kept: zmq.Socket) -> None:
    for socket in sockets:
        if socket is not kept:
            socket.close()
    sockets[:] = [kept]
