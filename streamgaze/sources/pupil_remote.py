"""Requests to Pupil Remote, and annotations sent through it."""

import threading
import time
from collections import deque
from socket import gethostbyname
from typing import Any

import msgpack
import zmq

from streamgaze.gaze import OUR_LABELS
from streamgaze.sources.address import Endpoint
from streamgaze.text import printable

TIMEOUT = 0.5
"""Seconds that Capture has to reply."""
MAX_MESSAGE = 16 * 2**20
"""Bytes beyond which a message is not received at all."""


def connect(kind: int, address: Endpoint, *topics: bytes) -> zmq.Socket:
    """A socket that holds nothing up when closed, and at most 100,000 unread messages."""
    socket: zmq.Socket = zmq.Context.instance().socket(kind)
    socket.linger, socket.rcvhwm, socket.maxmsgsize = 0, 100_000, MAX_MESSAGE
    socket.connect(f"tcp://{address}")
    for topic in topics:
        socket.subscribe(topic)
    return socket


class Remote:
    """A request socket that any thread may use, and that a missing reply does not jam."""

    def __init__(self, address: Endpoint) -> None:
        self._address = self._resolved = address
        self._socket: zmq.Socket | None = None
        self._lock = threading.RLock()

    def ask(self, *frames: bytes) -> str | None:
        """The reply, or None if none comes."""
        with self._lock:
            try:
                self._socket = self._socket or self._open()
                self._socket.send_multipart(frames, zmq.NOBLOCK)
                if self._socket.poll(int(TIMEOUT * 1000)):
                    reply = self._socket.recv_multipart()[0][:100]
                    return printable(reply.decode(errors="replace"))
            except (OSError, UnicodeError, zmq.Again):  # no such host, or another protocol
                time.sleep(TIMEOUT)
            self.close()
            return None

    def backbone(self) -> Endpoint | None:
        """Where to subscribe, which changes each time Capture starts."""
        reply = self.ask(b"SUB_PORT") or ""
        valid = reply.isdecimal() and 0 < int(reply) < 2**16
        return Endpoint(self._resolved.host, int(reply)) if valid else None

    def publish(self, message: dict[str, Any]) -> bool:
        return self.ask(message["topic"].encode(), msgpack.packb(message)) is not None

    def close(self) -> None:
        with self._lock:
            if self._socket is not None:
                self._socket.close()
            self._socket = None

    def _open(self) -> zmq.Socket:
        # ZeroMQ would look the name up on the one thread that carries every source's gaze.
        self._resolved = self._address._replace(host=gethostbyname(self._address.host))
        return connect(zmq.REQ, self._resolved)


class AnnotationSender:
    """Queues annotations, and sends them once Capture is set to record them."""

    def __init__(self, address: Endpoint) -> None:
        self._remote = Remote(address)
        self._waiting: deque[dict[str, Any]] = deque(maxlen=1000)
        self._wake = threading.Event()
        self._prepared: Endpoint | None = None

    def put(self, label: str, t: float, extra: dict[str, Any]) -> None:
        # Capture crashes on an annotation that lacks a label or a timestamp.
        fixed = {"topic": "annotation", "label": str(label), "timestamp": float(t)}
        message = {"duration": 0.0, **extra, **fixed}
        msgpack.packb(message)  # what cannot be sent fails here, for the caller to see
        self._waiting.append(message)
        self._wake.set()

    def run(self, closing: threading.Event) -> None:
        while not closing.is_set():
            self._wake.wait(0.2)
            self._wake.clear()
            self._send()
        self._send()
        self._remote.close()

    def _send(self) -> None:
        while self._waiting and (backbone := self._remote.backbone()):
            if backbone != self._prepared:
                self._prepare(backbone, self._waiting[0]["timestamp"])
            self._remote.publish(self._waiting.popleft())

    def _prepare(self, backbone: Endpoint, t: float) -> None:
        """Start the plugin that records annotations, unless it runs: that resets its hotkeys.

        While it runs it logs each annotation, so a first one shows whether it does.
        """
        label = f"{OUR_LABELS} connected"
        with connect(zmq.SUB, backbone, b"logging.info") as log:
            time.sleep(0.2)  # nothing tells a subscriber that its subscription has arrived
            self._remote.publish(
                {"topic": "annotation", "label": label, "timestamp": t, "duration": 0.0}
            )
            running, deadline = False, time.monotonic() + 1.0
            while not running and log.poll(max(0, int((deadline - time.monotonic()) * 1000))):
                running = label.encode() in log.recv_multipart()[-1]
        if not running:
            start = {"subject": "start_plugin", "name": "Annotation_Capture", "args": {}}
            self._remote.publish({"topic": "notify.start_plugin", **start})
            time.sleep(0.5)
        self._prepared = backbone
