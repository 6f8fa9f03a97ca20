import pytest

from tests.dashboard.driver import APP, CHROMIUM, Tab, chromium, new_context, serve
from tests.dashboard.headless import Session, use_runner_settings


@pytest.fixture
def app(monkeypatch):
    """Opens the dashboard without a browser, as in `app("Overview", model="starter/qagnn")`."""
    monkeypatch.syspath_prepend(APP.parent)
    monkeypatch.setattr("components.case._QUIET_SECONDS", 0)
    use_runner_settings()
    return Session


@pytest.fixture(scope="session")
def address(session_home):
    with serve() as running:
        yield running


@pytest.fixture(scope="package")
def context():
    if CHROMIUM is None:
        pytest.skip("needs chromium on the PATH")
    with chromium() as browser:
        yield new_context(browser)


@pytest.fixture
def new_tab(context, address):
    """Any outside request, script error or dialog fails the test."""
    tabs = []

    def open_tab():
        tabs.append(Tab(context.new_page(), address))
        return tabs[-1]

    yield open_tab
    for opened in tabs:
        opened.page.close()
    assert [fault for opened in tabs for fault in opened.faults] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()
