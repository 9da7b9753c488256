"""A real browser, in which any script error or request to another host fails the test."""

import contextlib
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000
OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll(".card")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.className)"""


@contextlib.contextmanager
def chromium():
    """Starting one is slow, so the tests of a file share it through the fixture ``browser``."""
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program_of(playwright.chromium)) as browser,
    ):
        yield browser


@contextlib.contextmanager
def browser_page(width=1280, height=800, *, browser=None, **options):
    with contextlib.ExitStack() as stack:
        browser = browser or stack.enter_context(chromium())
        page = browser.new_page(viewport={"width": width, "height": height}, **options)
        stack.callback(page.close)
        yield stack.enter_context(_watched(page))


def program_of(kind):
    installed = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    program = next(installed, kind.executable_path)
    if not Path(program).exists():
        pytest.skip("Chromium is not installed")
    return program


@contextlib.contextmanager
def _watched(page):
    expect.set_options(timeout=PATIENCE_MS)
    page.set_default_timeout(PATIENCE_MS)
    errors, hosts = [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    yield page
    assert not errors
    assert hosts <= {None, "127.0.0.1", "localhost"}


def printed(page, paper):
    """The text of the page as it prints, with each run of white space as one."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    done = subprocess.run(
        ["pdftotext", "-layout", "-", "-"],
        input=page.pdf(format=paper),
        capture_output=True,
        check=True,
    )
    return " ".join(done.stdout.decode().split())
