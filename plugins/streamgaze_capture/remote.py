"""Tell the worker where this Capture's gaze is.

The worker asks as it would ask Pupil Remote. Answering here keeps it working when the Network API
is off or has moved, and away from a second Capture that holds the usual port.
"""

import threading

import zmq

from .guard import guarded


class Remote:
    """Answers questions about ports and time on loopback. It takes no orders."""

    def __init__(self, g_pool):
        self._answers = {
            b"SUB_PORT": lambda: g_pool.ipc_sub_url.rsplit(":", 1)[1],
            b"PUB_PORT": lambda: g_pool.ipc_pub_url.rsplit(":", 1)[1],
            b"t": g_pool.get_timestamp,
            b"v": lambda: g_pool.version,
        }
        self._closed = threading.Event()
        socket = g_pool.zmq_ctx.socket(zmq.REP)
        self.url = "pupil://127.0.0.1:{}".format(socket.bind_to_random_port("tcp://127.0.0.1"))
        threading.Thread(target=self._serve, args=(socket,), daemon=True).start()

    def close(self):
        self._closed.set()

    @guarded
    def _serve(self, socket):
        try:
            while not self._closed.is_set():
                if socket.poll(200):
                    answer = self._answers.get(socket.recv_multipart()[0])
                    socket.send_string(str(answer()) if answer else "Unknown command.")
        finally:
            socket.close(linger=0)
