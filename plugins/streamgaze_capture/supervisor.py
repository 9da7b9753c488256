"""Keep the worker running. All waiting happens on threads, never in Capture's frame loop."""

import collections
import contextlib
import json
import logging
import queue
import subprocess
import threading
import time

from .guard import guarded
from .launching import launch

logger = logging.getLogger(__name__)

REINSTALL = "Run `streamgaze plugin install` again, then restart Capture."
RETRY_SECONDS = (1, 2, 5, 10, 30)
HEALTHY_SECONDS = 60  # a worker that lasted this long starts the retry delays afresh
START_SECONDS = 180  # the first start compiles kernels
HUNG_SECONDS = 15
STOP_SECONDS = 5


class Supervisor:
    """Runs one worker at a time, and starts it again when it ends or hangs.

    ``command`` gives the worker's arguments at each start. ``messages`` collects what the worker
    reports, and ``problem`` says in words why none is running.
    """

    def __init__(self, command, folder):
        self.messages = collections.deque(maxlen=10000)
        self.problem = None
        self._command = command
        self._folder = folder
        self._orders = queue.Queue()
        self._wanted = False
        self._closed = False
        self._changed = threading.Event()
        self._deadline = 0.0
        threading.Thread(target=self._supervise, daemon=True).start()

    def restart(self, wanted=True):
        """End the worker, if any, and start another if ``wanted``."""
        self._wanted = wanted
        self._changed.set()

    def order(self, **order):
        self._orders.put(order)

    def close(self):
        self._closed = True
        self._changed.set()

    @guarded
    def _supervise(self):
        failures, delay = 0, None
        while not self._closed:
            if self._changed.wait(delay):
                self._changed.clear()
                failures, delay, self.problem = 0, None, None
            if self._closed or not self._wanted:
                continue
            started = time.monotonic()
            reason = self._run()
            if reason:
                failures = 0 if time.monotonic() - started > HEALTHY_SECONDS else failures
                delay = RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)]
                failures += 1
                self.problem = reason + " Trying again."
                logger.warning("streamgaze: " + self.problem)

    def _run(self):
        """Run a worker to its end. Returns why it ended, or None when it was asked to."""
        self._orders = queue.Queue()  # the arguments hold all that was asked until now
        try:
            process = launch(self._command(), self._folder)
        except (OSError, ValueError, KeyError, subprocess.SubprocessError) as error:
            return "Cannot start streamgaze ({}). {}".format(error, REINSTALL)
        self._deadline = time.monotonic() + START_SECONDS
        last_words = collections.deque(maxlen=1)
        readers = [
            threading.Thread(target=self._read, args=(process.stdout,), daemon=True),
            threading.Thread(target=_read_log, args=(process.stderr, last_words), daemon=True),
        ]
        for reader in readers:
            reader.start()
        hung = self._attend(process)
        _stop(process)
        for reader in readers:
            reader.join(STOP_SECONDS)
        self.messages.append({"kind": "ended"})
        if self._changed.is_set():
            return None
        if hung:
            return "The worker stopped answering."
        if process.returncode in (1, 2) and last_words:
            return last_words[0]
        return "The worker ended (code {}).".format(process.returncode)

    def _attend(self, process):
        """Pass on orders for as long as the worker is to run. Returns whether it hung."""
        while process.poll() is None and not self._changed.is_set():
            if time.monotonic() > self._deadline:
                return True
            with contextlib.suppress(queue.Empty):
                _tell(process, self._orders.get(timeout=0.1))
        return False

    @guarded
    def _read(self, stream):
        with stream:
            for line in stream:
                if line.startswith(b"{") and line.endswith(b"\n"):
                    self.messages.append(json.loads(line.decode("utf-8")))
                    self._deadline = time.monotonic() + HUNG_SECONDS
                    self.problem = None


@guarded
def _read_log(stream, last_words):
    with stream:
        for line in stream:
            text = line.decode("utf-8", "replace").strip()
            if text:
                last_words.append(text)
                logger.debug("streamgaze worker: " + text)


def _tell(process, order):
    with contextlib.suppress(OSError):  # it has just ended
        process.stdin.write(json.dumps(order).encode("utf-8") + b"\n")
        process.stdin.flush()


def _stop(process):
    # Closing the pipe is not enough: a process that Capture forked may hold it open.
    _tell(process, {"do": "stop"})
    with contextlib.suppress(OSError):
        process.stdin.close()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
