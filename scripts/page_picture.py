"""Remakes docs/page.png from a recording, such as the one that `make demo` leaves.

$(scripts/venv test) scripts/page_picture.py build/demo

The picture is set in Inter (Debian's fonts-inter) if that is installed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parent.parent
RINGSIDE = Path(os.environ.get("RINGSIDE_BUILD", ROOT / "build")) / "bin/ringside"
WIDTH, MARGIN = 1040, 12


def main(recording: str) -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        html = Path(folder, "page.html")
        subprocess.run([RINGSIDE, "report", recording, "--html", html], check=True)
        browser = playwright.chromium.launch(
            executable_path="/usr/bin/chromium", args=["--disable-gpu"]
        )
        page = browser.new_page(viewport={"width": WIDTH, "height": 1600}, device_scale_factor=2)
        page.goto(html.as_uri())
        page.wait_for_function("() => performance.getEntriesByName('drawn').length")
        page.evaluate("document.querySelector('[data-zoom=end]').click()")  # past warming up
        bottom = page.evaluate("document.querySelector('#timeline').getBoundingClientRect().bottom")
        page.screenshot(
            path=ROOT / "docs/page.png",
            clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + MARGIN},
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
