import shutil
from contextlib import closing
from importlib.util import find_spec

import pytest

from tests.hortus.inspector.inspecting import MARKUP, ODD_NAME, Inspector, add_files
from tests.support.project import Project
from tests.support.scripted_model import require
from tests.support.waiting import DEADLINE_S


@pytest.fixture(scope="session")
def gallery(tmp_path_factory, heavy):
    """A project that many tests share. They may add runs to it, but change none."""
    with closing(Project(tmp_path_factory.mktemp("gallery"))) as project:
        add_files(project)
        project.run("play navigation run=demo seed=7 env.num_agents=6 env.max_ticks=20")
        project.run("fork demo --at-tick 12 --run other policy_uri=random://")
        project.python("shop.py", "shop", ODD_NAME, MARKUP)
        yield project


@pytest.fixture(scope="session")
def meeting(gallery):
    gallery.python("hall.py", "meeting", "meeting")


@pytest.fixture(scope="session")
def ui(gallery):
    inspector = Inspector(gallery)
    yield inspector
    assert inspector.command.stderr == ""


@pytest.fixture(scope="module")
def browser(heavy):
    """Not for the session: while Playwright's event loop is there, other tests can start none."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "It needs Chromium on PATH.")
    require(find_spec("playwright"), "It needs Playwright: pip install playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * DEADLINE_S)
    with sync_playwright() as playwright, closing(playwright.chromium.launch(executable_path=chromium)) as it:
        yield it


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture
def page(browser):
    """Its test fails on any console error that it leaves in `page.errors`, and on a request to elsewhere."""
    with closing(browser.new_context(permissions=["clipboard-read", "clipboard-write"])) as context:
        page = context.new_page()
        page.set_default_timeout(1000 * DEADLINE_S)
        page.errors, urls = [], []
        page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        yield page
        assert page.errors == []
        assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in urls)
