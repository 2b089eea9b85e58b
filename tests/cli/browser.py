"""Opens a report, or the page of `trialyard ui`, in headless Chromium."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@contextlib.contextmanager
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--enable-unsafe-swiftshader"])


@contextlib.contextmanager
def watched_page(browser, address, **options):
    """An error, a dialog or a request for anything outside `address` fails the test."""
    page = browser.new_page(**{"viewport": {"width": 1366, "height": 900}} | options)
    complaints = []

    def on_console(message):
        # A test may ask for what is refused.
        if message.type == "error" and "400 (Bad Request)" not in message.text:
            complaints.append(message.text)

    def on_dialog(dialog):
        if dialog.type != "confirm":
            complaints.append(dialog.message)
        dialog.accept()

    page.on("console", on_console)
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("dialog", on_dialog)
    page.on("request", lambda request: request.url.startswith(address) or complaints.append(request.url))
    try:
        yield page
    finally:
        page.close()
        assert complaints == [], complaints


@contextlib.contextmanager
def opened(browser, path, webgl=True, **options):
    """Yields a report once it is drawn."""
    with watched_page(browser, path.as_uri(), offline=True, **options) as page:
        if not webgl:
            page.add_init_script(
                "const real = HTMLCanvasElement.prototype.getContext;"
                "HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {"
                "  return kind.includes('webgl') ? null : real.call(this, kind, ...rest) }"
            )
        page.goto(path.as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        yield page


def drag(page, selector, start, end):
    """Between two points of an element, each given as shares of its width and height."""
    box = page.locator(selector).bounding_box()
    for (x, y), then in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
        then()
