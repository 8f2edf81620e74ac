"""Finding things on the hub's pages, in headless Chromium."""

from tests.rig.parts import need_modules

need_modules("playwright")

from playwright.sync_api import expect  # noqa: E402

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1440, "height": 900}
WALL = {"width": 1920, "height": 1080}
expect.set_options(timeout=60_000)


def tile(page, name):
    return page.locator(".tile", has_text=name)


def row(page, name):
    return page.locator("section:not(.bookings) tbody tr", has_text=name)


def go(page, name):
    page.get_by_role("link", name=name).first.click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tab_to(page, text):
    for _ in range(60):
        page.keyboard.press("Tab")
        if text in page.evaluate(
            "document.activeElement.closest('a, button, label')?.innerText ?? ''"
        ):
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return
    raise AssertionError(f"the keyboard never reaches {text}")
