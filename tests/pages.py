"""Writes the page of `report --html`, and uses it in a real Chromium."""

import json
import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from support import ringside


def write_page(file, *arguments):
    ringside("report", *arguments, "--html", file)
    return file


def data_of(file):
    return json.loads(re.search(r'application/json">(.*?)</script>', file.read_text(), re.S)[1])


@contextmanager
def chromium():
    """Offline, and no host name resolves."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        if not program and not os.path.exists(playwright.chromium.executable_path):
            pytest.skip(
                "needs Chromium: the system's, or `playwright install --with-deps chromium`"
            )
        flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser.new_context(offline=True)


class Viewer:
    """One tab, and all that went wrong in it."""

    def __init__(self, context):
        self.page = context.new_page()
        self.troubles = []
        self.page.on("console", lambda message: self.troubles.append(message.text))
        self.page.on("pageerror", lambda error: self.troubles.append(error.stack))
        self.page.on("dialog", lambda dialog: self.troubles.append(dialog.dismiss()))
        self.page.on("request", self._note_request)

    def _note_request(self, request):
        if not (request.is_navigation_request() and request.url.startswith("file:")):
            self.troubles.append(request.url)

    def open(self, file, width=1200, scheme="light"):
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.emulate_media(color_scheme=scheme)
        self.page.goto(file.as_uri())
        self.settle()
        assert self.troubles == []

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def text(self, selector):
        return self.page.inner_text(selector)

    def tip(self):
        """Its facts by name, and its title."""
        return self.page.evaluate("""() => Object.fromEntries([
            ...document.querySelectorAll('#tip b, #tip dd')
        ].map((part) => [part.previousSibling?.textContent ?? 'title', part.textContent]))""")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        return self.tip()

    def tab_to(self, section):
        """From the control before the section's chart."""
        self.page.focus(f"{section} canvas")
        self.press("Shift+Tab")
        return self.press("Tab")

    def point(self, section, across, down):
        """Moves the mouse to these shares of the chart's width and height."""
        canvas = self.page.locator(f"{section} canvas")
        canvas.evaluate("(canvas) => canvas.scrollIntoView({ block: 'nearest' })")
        self.settle()
        box = canvas.bounding_box()
        self.page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])
        return self.tip()

    def share_in(self, section, colour):
        """Of the chart's pixels that have the colour of this CSS variable."""
        self.settle()
        return self.page.eval_on_selector(
            f"{section} canvas",
            """(canvas, name) => {
                const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`).slice(-6);
                const wanted = parseInt(`ff${hex.match(/../g).reverse().join('')}`, 16);
                const { width, height } = canvas;
                const copy = new OffscreenCanvas(width, height).getContext('2d');
                copy.drawImage(canvas, 0, 0);
                const pixels = new Uint32Array(copy.getImageData(0, 0, width, height).data.buffer);
                return pixels.filter((pixel) => pixel === wanted).length / pixels.length;
            }""",
            colour,
        )
