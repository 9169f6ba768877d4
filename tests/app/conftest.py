import shutil

import pytest
from running_app import PATIENCE_SECONDS, RunningApp


@pytest.fixture(scope="session")
def app(tmp_path_factory, private_cache):
    running = RunningApp(tmp_path_factory.mktemp("app") / "study")
    yield running
    running.stop()


@pytest.fixture(scope="module")
def browser(needs):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    needs(program, "Chromium on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Open an address in a browser of its own. No page may fail, open a dialog, or ask another host."""
    contexts, faults = [], []

    def opened(address, width=1200):
        size, origin = {"width": width, "height": 900}, "/".join(address.split("/")[:3])
        contexts.append(browser.new_context(viewport=size, permissions=["clipboard-read", "clipboard-write"]))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda box: box.accept() if box.type == "confirm" else faults.append(box.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        own = (f"{origin}/", "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults
