"""Takes the manual's pictures of the hub. It needs Chromium, and the extras `dev` and `plots`."""

import io
import re
import shutil
import subprocess
from pathlib import Path

from PIL import Image
from playwright.sync_api import FloatRect, Page, sync_playwright

DOCS = Path(__file__).parent.parent / "docs"
DEMO = ("hushcount", "demo", "--hub", "--no-browser")
NARROW, WIDE = 1000, 1400
TALL = 3000
# Long enough for the demo's sensors to report, and for the charts to be drawn.
SETTLE_MS = 5000
COLOURS = 128
MARGIN = 8

# Each picture's address and width, the heading of the card that it starts at, if not the top,
# and the heading of the section that it stops before.
PICTURES = {
    "now": ("now", WIDE, None, "Floor 2"),
    "room": ("room?room=holly", NARROW, None, "A usual week"),
    "use": ("use", NARROW, "Share in use", "Every room"),
    "bookings": ("use", NARROW, "Bookings", "Reading these figures"),
    "health": ("health", NARROW, None, "Rooms that differ"),
    "accuracy": ("accuracy", NARROW, None, "Every room that was checked"),
}


def top_of(page: Page, heading: str) -> float:
    sections = page.locator("section", has=page.locator("h2", has_text=heading))
    box = sections.last.bounding_box()
    assert box, heading
    return box["y"] - MARGIN


def take_pictures(page: Page, hub: str) -> None:
    for name, (address, width, first, after) in PICTURES.items():
        page.set_viewport_size({"width": width, "height": TALL})
        page.goto(f"{hub}#/{address}")
        page.wait_for_timeout(SETTLE_MS)
        top = top_of(page, first) if first else 0
        clip = FloatRect(x=0, y=top, width=width, height=top_of(page, after) - top)
        picture = Image.open(io.BytesIO(page.screenshot(clip=clip))).convert("RGB")
        small = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=COLOURS)
        small.save(DOCS / f"hub-{name}.png", optimize=True)


def main() -> None:
    with subprocess.Popen(DEMO, stdout=subprocess.PIPE, text=True) as demo:
        try:
            assert demo.stdout
            (hub,) = re.findall(r"http://\S+", demo.stdout.readline())
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                take_pictures(browser.new_page(locale="en-GB"), hub)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
