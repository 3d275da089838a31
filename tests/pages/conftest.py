import shutil

import pytest

from tests.pages import runs

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


# For a module only: while Playwright is open, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser(made):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    playwright.expect.set_options(timeout=20_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def visit(browser):
    """Open an address. The test fails on any console error, dialog or request that leaves it."""
    contexts, faults = [], []

    def opened(address, refusals=False, **options):
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(60_000)
        page = context.new_page()

        def heard(message):
            if not (refusals and message.text.startswith("Failed to load resource")):
                faults.append(message.text)

        page.on("console", heard)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """A folder for each kind of run."""
    root = tmp_path_factory.mktemp("runs")
    for kind, make in runs.KINDS.items():
        make(root / kind)
    return {kind: root / kind for kind in runs.KINDS}
