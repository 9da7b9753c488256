"""A tab in a real window, which another tab can hide. Playwright keeps all of its own in view."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support.browser import program_of
from support.live import until
from websockets.sync.client import connect

QUIET = (
    "--no-sandbox",
    "--no-first-run",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class Tab:
    """Driven through the DevTools protocol."""

    def __init__(self, socket, url):
        self._socket, self._session = socket, {}
        self._target = self._send("Target.createTarget", url=url)
        self._session = self._send("Target.attachToTarget", flatten=True, **self._target)
        self.until('location.protocol === "http:" && document.readyState === "complete"')

    def evaluate(self, expression):
        answer = self._send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, expression):
        deadline = time.monotonic() + 90
        while not (value := self.evaluate(expression)):
            assert time.monotonic() < deadline, expression
            time.sleep(0.1)
        return value

    @contextlib.contextmanager
    def hidden(self):
        self._send("Target.createTarget", url="about:blank")
        self.until("document.hidden")
        yield
        self._send("Target.activateTarget", **self._target)
        self.until("!document.hidden")

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params} | self._session))
        while "id" not in (message := json.loads(self._socket.recv(90))):
            pass
        return message["result"]


@contextlib.contextmanager
def windowed_tab(browser, url, profile):
    """``browser`` only says which program to start."""
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            child = subprocess.Popen(command, stderr=subprocess.DEVNULL, **options)
            stack.enter_context(child)
            stack.callback(child.terminate)
            return child

        screen = start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE)
        display = {"DISPLAY": f":{int(screen.stdout.readline())}"}
        options = [*QUIET, f"--user-data-dir={profile}", "--remote-debugging-port=0"]
        start(program_of(browser.browser_type), *options, "about:blank", env=os.environ | display)
        listening = Path(profile, "DevToolsActivePort")
        until(lambda: listening.exists() and len(listening.read_text().split()) == 2)
        address = "ws://127.0.0.1:{}{}".format(*listening.read_text().split())
        yield Tab(stack.enter_context(connect(address, proxy=None)), url)
