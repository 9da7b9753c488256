import logging
import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from streamgaze.errors import naming_flags

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

COMPILING = "Compiling for this computer, which takes some seconds. Later runs start sooner.\n"
"""Whichever test runs first would hear this."""
logging.getLogger("streamgaze.windows.compiled").addFilter(lambda line: line.msg not in COMPILING)


@pytest.fixture(scope="session", autouse=True)
def private_lsl(tmp_path_factory):
    """Keep LSL on this machine, and apart from every other test process."""
    config = tmp_path_factory.mktemp("lsl") / "lsl_api.cfg"
    text = (ROOT / "tests" / "lsl_api.cfg").read_text()
    config.write_text(text.replace("[lab]", f"[lab]\nSessionID = {uuid.uuid4().hex}"))
    os.environ["LSLAPICFG"] = str(config)
    os.environ["STREAMGAZE_NO_MDNS"] = "1"


@pytest.fixture(autouse=True)
def flags():
    """Messages are compared as they are written, with flags."""
    with naming_flags():
        yield


@pytest.fixture
def keywords(flags):
    """Messages as a program that calls the library reads them."""
    with naming_flags(False):
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("the public data sets are not at ../shared/data")
    return path


@pytest.fixture(scope="session")
def run():
    """Run the command line in a process of its own; a traceback always fails the test."""

    def run(*args, ok=True, **options):
        done = subprocess.run(
            [sys.executable, "-m", "streamgaze", *map(str, args)],
            capture_output=True,
            encoding="utf-8",
            timeout=220,
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stderr
        done.stderr = done.stderr.replace(COMPILING, "")
        return done

    return run


@pytest.fixture(scope="module")
def browser():
    from support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    from support.browser import browser_page

    with browser_page(browser=browser) as page:
        yield page
