"""A recording served as Pupil Capture would: Pupil Remote, and a backbone with gaze."""

import contextlib
import math
import time
from typing import Any

import msgpack
import zmq

from streamgaze.errors import StreamgazeError
from streamgaze.gaze import Floats, Gaze, Marker
from streamgaze.live.replay.capture_gaze import GazeMapper
from streamgaze.live.replay.player import Replay

VERSION = "3.6 (streamgaze replay)"
_LOOPBACK = "tcp://127.0.0.1"


def serve_pupil(
    gaze: Gaze, *, port: int = 50020, speed: float = 1.0, loop: bool = False, wait: bool = False
) -> Replay:
    """Serve a recording on this machine as Pupil Capture would, in the background.

    Args:
        gaze: The recording. Its markers become annotations.
        port: That of Pupil Remote; 0 takes a free one.
        speed: Times real time. Timestamps keep their spacing.
        loop: Start again at the end, with the clock running on.
        wait: Start only when someone has subscribed to gaze.

    Returns:
        The running server, whose ``url`` is its address. Use it in a ``with``, or call ``stop``.
    """
    return _PupilReplay(gaze, port, speed, loop, wait).start()


class _PupilReplay(Replay):
    max_rate = 5_000.0
    interval = 1 / 30  # Capture sends gaze once for each scene frame

    def __init__(self, gaze: Gaze, port: int, speed: float, loop: bool, wait: bool) -> None:
        super().__init__(gaze, speed, loop, wait)
        self._mapper = GazeMapper(gaze)
        self._has_consumer = False
        self._context = zmq.Context()
        self._context.sndhwm = 200_000
        self._remote, self._backbone, self._inbox = (
            self._context.socket(kind) for kind in (zmq.REP, zmq.XPUB, zmq.SUB)
        )
        self._inbox.subscribe(b"")
        self._poller = zmq.Poller()
        for socket in (self._remote, self._backbone, self._inbox):
            self._poller.register(socket, zmq.POLLIN)
        try:
            port = _bind(self._remote, port)
        except zmq.ZMQError as error:
            self._close()
            raise StreamgazeError(
                f"Cannot serve on port {port}: {error.strerror}. Close the program that "
                "uses it, such as Pupil Capture, or choose another with --port."
            ) from None
        self._ports = {b"SUB_PORT": _bind(self._backbone, 0), b"PUB_PORT": _bind(self._inbox, 0)}
        self.url = f"pupil://127.0.0.1:{port}"

    def _subscribed(self) -> bool:
        self._pause(0.05)
        return self._has_consumer

    def _send(self, stamps: Floats, samples: Floats) -> None:
        for datum in self._mapper.push(stamps, samples):
            self._publish(datum)

    def _finish(self) -> None:
        for datum in self._mapper.flush():
            self._publish(datum)

    def _mark(self, marker: Marker) -> None:
        stamped = {"label": marker.label, "timestamp": marker.time, "duration": 0.0}
        self._publish({"topic": "annotation", **stamped})

    def _publish(self, datum: dict[str, Any]) -> None:
        self._backbone.send(datum["topic"].encode(), zmq.SNDMORE)
        self._backbone.send(msgpack.packb(datum))

    def _close(self) -> None:
        self._context.destroy(linger=0)

    def _pause(self, seconds: float) -> None:
        """Serve requests, subscriptions and other programs' messages for so long."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            for socket, _ in self._poller.poll(math.ceil(left * 1000)):
                with contextlib.suppress(zmq.Again):
                    self._serve(socket, socket.recv_multipart(zmq.NOBLOCK))

    def _serve(self, socket: zmq.Socket, frames: list[bytes]) -> None:
        if socket is self._backbone:
            joined, topic = frames[0][:1] == b"\1", frames[0][1:]
            self._has_consumer |= joined and b"gaze".startswith(topic[:4])
        elif socket is self._inbox:
            self._backbone.send_multipart(frames)
        elif len(frames) > 1:
            self._backbone.send_multipart(frames)
            socket.send_string("Message forwarded.")
        else:
            socket.send_string(self._reply(frames[0]))

    def _reply(self, request: bytes) -> str:
        if request in self._ports:
            return str(self._ports[request])
        if request[:1] in (b"R", b"r") or request in (b"C", b"c"):
            return "OK"
        return {b"t": repr(float(self.now)), b"v": VERSION}.get(request[:1], "Unknown command.")


def _bind(socket: zmq.Socket, port: int) -> int:
    socket.bind(f"{_LOOPBACK}:{port or '*'}")
    return int(socket.getsockopt_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
