import shutil

import pytest

from tests.rig.parts import need_programs


@pytest.fixture(scope="module")  # Playwright's event loop must end before other tests run theirs
def chromium():
    from playwright.sync_api import sync_playwright

    need_programs("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(chromium):
    """Afterwards, no page may have thrown, broken its policy or asked another host for anything."""
    from tests.rig.browser import DESKTOP

    contexts, faults = [], []

    def open_page(url, viewport=DESKTOP, **options):
        hub = url.partition("#")[0]
        context = chromium.new_context(viewport=viewport, timezone_id="Pacific/Auckland", **options)
        contexts.append(context)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said))
        page.on("request", lambda asked: asked.url.startswith(hub) or faults.append(asked))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults
