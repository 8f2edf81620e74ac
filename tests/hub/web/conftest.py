import shutil
import ssl
import subprocess

import pytest

from tests.rig.parts import need_programs


@pytest.fixture
def tls(tmp_path):
    """The hub's settings, and a client's context that trusts them."""
    need_programs("openssl")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=hub"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    subprocess.run(f"openssl {request} {files}".split(), cwd=tmp_path, check=True)
    trust = ssl.create_default_context(cafile=tmp_path / "cert.pem")
    return {"cert_file": "cert.pem", "key_file": "key.pem"}, trust


@pytest.fixture(scope="module")  # Playwright's event loop must end before other tests run theirs
def chromium():
    from playwright.sync_api import sync_playwright

    need_programs("chromium")
    with sync_playwright() as playwright:
        # Browsers send more headers to loopback's names than to another over plain HTTP.
        options = ["--host-resolver-rules=MAP hub.test 127.0.0.1", "--no-proxy-server"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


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
