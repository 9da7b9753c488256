"""Trackers for tests, on real sockets: a Pupil Capture, an LSL outlet, and a reader for sources."""

import math
import socket
import threading
import time
import uuid

import msgpack
import numpy as np
import pylsl
import zmq

from streamgaze.gaze import Tracker
from streamgaze.live.outputs.streams import StreamHeader, gaze_info


def until(condition, timeout=30):
    """Wait for something true, and return it."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def unique(prefix="gaze"):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


class Reader:
    """Everything that a source has given so far."""

    def __init__(self, source):
        self.source, self._chunks = source, []

    @property
    def chunks(self):
        self._chunks += self.source.drain()
        return [chunk for chunk in self._chunks if len(chunk.time)]

    @property
    def time(self):
        return np.concatenate([np.empty(0), *(chunk.time for chunk in self.chunks)])

    @property
    def samples(self):
        return np.concatenate([np.empty((0, 6)), *(chunk.samples for chunk in self.chunks)])

    @property
    def markers(self):
        self._chunks += self.source.drain()
        return [marker for chunk in self._chunks for marker in chunk.markers]

    @property
    def restarts(self):
        return sum(chunk.restarted for chunk in self.chunks)

    def more(self, count=20):
        """Wait for so many new samples."""
        wanted = len(self.time) + count
        until(lambda: len(self.time) >= wanted)
        return self


class Ticking:
    """Calls ``tick`` 100 times a second on a thread, with a clock that tests can set and skew."""

    def __init__(self, offset=0.0, drift=0.0, paused=False):
        self.offset, self.drift, self.paused = offset, drift, paused
        self.stamps = []
        self._born = pylsl.local_clock()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def clock(self, local=None):
        local = pylsl.local_clock() if local is None else local
        return local + self.offset + self.drift * (local - self._born)

    def _run(self):
        due = 0
        while not self._stop.is_set():
            self.idle(max(0, due - time.monotonic()))
            if time.monotonic() >= due:
                due = time.monotonic() + 0.01
                if not self.paused:
                    self.stamps.append(self.clock())
                    self.tick(self.stamps[-1])

    def idle(self, seconds):
        self._stop.wait(seconds)

    def close(self):
        self._stop.set()
        self._thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class Outlet(Ticking):
    """An LSL gaze stream that repeats ``row``. Without ``channels`` it is streamgaze's own kind."""

    def __init__(self, name=None, source_id="id", row=(1, 2, 3, 4, 5, 6), channels=None, **clock):
        super().__init__(**clock)
        self.name, self.row = name or unique(), list(row)
        self.url = f"lsl://{self.name}"
        if channels is None:
            info = gaze_info(self.name, source_id, Tracker("Test", pupil_mm=True))
        else:
            desc = {"channels": {"channel": channels}}
            info = StreamHeader(self.name, "Gaze", len(row), "float32", source_id, desc).info()
        self.outlet = pylsl.StreamOutlet(info)
        self._thread.start()

    def tick(self, t):
        self.outlet.push_sample(self.row, t)

    def close(self):
        super().close()
        self.outlet = None


def marker_outlet(name=None, source_id="stimulus", form="string", rate=0.0):
    info = pylsl.StreamInfo(name or unique("markers"), "Markers", 1, rate, form, source_id)
    return pylsl.StreamOutlet(info)


def datum(t, eyes="01", key=str):
    """Capture's 3D gaze, with the right eye 10 degrees to the right and the left eye 5."""
    normals = {
        eye: [math.sin(math.radians(angle)), 0.0, math.cos(math.radians(angle))]
        for eye, angle in ((0, 10), (1, 5))
    }
    common = {"timestamp": t, "confidence": 0.99, "norm_pos": [0.5, 0.5]}
    bases = [{"id": int(eye), "diameter_3d": 3.0 + int(eye), **common} for eye in eyes]
    if len(eyes) == 1:
        own = {"gaze_normal_3d": normals[int(eyes)]}
    else:
        own = {"gaze_normals_3d": {key(eye): normal for eye, normal in normals.items()}}
    return {"topic": f"gaze.3d.{eyes}.", "base_data": bases, **common, **own}


class Capture(Ticking):
    """Pupil Remote and a backbone. While ``frozen`` it neither answers nor sends."""

    def __init__(self, port=0, make=datum, records_annotations=False, **clock):
        super().__init__(**clock)
        self.make, self.records_annotations = make, records_annotations
        self.frozen = False
        self.requests, self.forwarded, self.recorded, self.outbox = [], [], [], []
        self._context = zmq.Context()
        self._remote, self._backbone = self._context.socket(zmq.REP), self._context.socket(zmq.PUB)
        self.port = port or free_port()
        self._remote.bind(f"tcp://127.0.0.1:{self.port}")
        self.sub_port = self._backbone.bind_to_random_port("tcp://127.0.0.1")
        self.url = f"pupil://127.0.0.1:{self.port}"
        self._thread.start()

    def send(self, message):
        self.outbox.append([message["topic"].encode(), msgpack.packb(message)])

    def tick(self, t):
        self.send(self.make(t))

    def idle(self, seconds):
        while self.frozen and not self._stop.wait(0.01):
            pass
        while self.outbox:
            self._backbone.send_multipart(self.outbox.pop(0))
        if self._remote.poll(math.ceil(seconds * 1000)):
            self._remote.send_string(self._reply(*self._remote.recv_multipart()))

    def _reply(self, request, payload=None):
        self.requests.append(request)
        if payload is None:
            replies = {b"SUB_PORT": self.sub_port, b"t": self.clock(), b"v": "3.6.14"}
            return str(replies.get(request, "Unknown command."))
        message = msgpack.unpackb(payload)
        self.forwarded.append(message)
        self.send(message)
        if message.get("name") == "Annotation_Capture":
            self.records_annotations = True
        elif request == b"annotation" and self.records_annotations:
            self.recorded.append(message)
            self.send({"topic": "logging.info", "msg": f"{message['label']} annotation"})
        return "Message forwarded."

    def close(self):
        super().close()
        self._context.destroy(linger=0)
