"""A real browser, in which any script error or request to another host fails the test."""

import contextlib
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000


@contextlib.contextmanager
def browser_page(width=1280, height=800):
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        installed = filter(
            None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
        )
        program = next(installed, playwright.chromium.executable_path)
        if not Path(program).exists():
            pytest.skip("Chromium is not installed")
        with playwright.chromium.launch(executable_path=program) as browser:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(PATIENCE_MS)
            errors, hosts = [], set()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
            yield page
            assert not errors
            assert hosts <= {None, "127.0.0.1", "localhost"}


def painted(page, selector, colour):
    """How many pixels of a canvas have exactly this (r, g, b)."""
    return page.eval_on_selector(
        selector,
        """(canvas, [r, g, b]) => {
            const pen = canvas.getContext("2d");
            const { data } = pen.getImageData(0, 0, canvas.width, canvas.height);
            let count = 0;
            for (let i = 0; i < data.length; i += 4) {
                count += data[i] === r && data[i + 1] === g && data[i + 2] === b;
            }
            return count;
        }""",
        list(colour),
    )
