"""Browser fixtures. A test in Chromium also fails on a console error, or on a request outside the page's URL."""

import shutil

import pytest

from tests.serving import serve_in_thread


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def open_page(chromium):
    """A function that opens a URL with a route, always in the same page."""
    page = chromium.new_page()
    errors, allowed_prefixes = [], ["blob:", "data:"]

    def record_message(message):
        # The page displays a failed request, and the tests check that text.
        if message.type in ("error", "warning") and not message.text.startswith("Failed to load resource"):
            errors.append(message.text)

    def navigate_to(url, route=""):
        allowed_prefixes.append(url)
        page.goto(f"{url}#{route}")
        return page

    page.on("request", lambda request: request.url.startswith(tuple(allowed_prefixes)) or errors.append(request.url))
    page.on("console", record_message)
    page.on("pageerror", lambda error: errors.append(error))
    yield navigate_to
    assert not any(frame.evaluate("window.ran") for frame in page.frames)
    page.close()
    assert errors == []


@pytest.fixture(scope="session")
def file_url(result_directory):
    return (result_directory / "report.html").as_uri()


@pytest.fixture(scope="session")
def server_url(result_directory):
    pytest.importorskip("fastapi")
    with serve_in_thread(result_directory) as url:
        yield url


@pytest.fixture
def copy_url(result_copy):
    """The URL of a server of `result_copy`."""
    pytest.importorskip("fastapi")
    with serve_in_thread(result_copy) as url:
        yield url


@pytest.fixture(params=["file_url", "server_url"])
def page_url(request):
    return request.getfixturevalue(request.param)
