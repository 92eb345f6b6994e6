"""The main paths through the page in the system's Firefox, which Playwright cannot drive."""

import json
import shutil

import pytest

import topicflow as tf
from tests.report.browser.routes import SELECTOR_BY_ROUTE, SERVED_VIEWS

webdriver = pytest.importorskip("selenium.webdriver")
ui = pytest.importorskip("selenium.webdriver.support.ui")

FIREFOX_PATH, DRIVER_PATH = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
pytestmark = pytest.mark.skipif(not (FIREFOX_PATH and DRIVER_PATH), reason="firefox or geckodriver is not installed")
TIMEOUT_SECONDS = 30


@pytest.fixture(scope="module")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(download_directory):
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX_PATH
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)  # selects `browser.download.dir`
    options.set_preference("browser.download.dir", str(download_directory))
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER_PATH)) as driver:
        driver.implicitly_wait(TIMEOUT_SECONDS)
        yield driver


def find_element(driver, selector):
    return driver.find_element("css selector", selector)


def click_button(driver, label):
    driver.find_element("xpath", f'//button[.="{label}"]').click()


def get_texts(driver, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)"
    return driver.execute_script(script, selector) or []  # None if the page reloads during the script


def wait_until(driver, predicate):
    ui.WebDriverWait(driver, TIMEOUT_SECONDS, 0.05).until(lambda _: predicate())


def test_every_view_renders_markup_as_text(firefox, page_url, markup):
    for route, selector in SELECTOR_BY_ROUTE.items():
        if page_url.startswith("http") or not route.startswith(SERVED_VIEWS):
            firefox.get(f"{page_url}#{route}")
            assert find_element(firefox, selector).is_displayed(), route
    assert get_texts(firefox, "h1") == [f"Themes {markup}"]
    assert not firefox.execute_script("return window.ran")


def test_filters_survive_reload_and_back(firefox, page_url):
    def wait_until_filtered():
        wait_until(firefox, lambda: set(get_texts(firefox, ".passage .attribute")) == {"year2001", "themeriver"})

    firefox.get(f"{page_url}#view=passages")
    _, year_select, theme_select = firefox.find_elements("css selector", ".filters select")
    ui.Select(year_select).select_by_value("2001")
    ui.Select(theme_select).select_by_value("river")
    wait_until_filtered()
    firefox.refresh()
    wait_until_filtered()
    firefox.find_element("link text", "Method").click()
    firefox.back()
    wait_until_filtered()


def test_search_hit_opens_marked_passage(firefox, server_url):
    firefox.get(f"{server_url}#view=search")
    find_element(firefox, "[name=q]").send_keys("+lighthouse", webdriver.Keys.ENTER)
    firefox.find_element("link text", "doc-6").click()
    assert find_element(firefox, ".target mark").text == "lighthouse"


def test_file_keeps_names_after_reload(firefox, file_url, download_directory):
    for topic, name in enumerate(["First", "Second"]):
        firefox.get(f"{file_url}#view=topic&topic={topic}")
        firefox.refresh()
        click_button(firefox, "Rename")
        firefox.switch_to.active_element.send_keys(name)
    click_button(firefox, "Save edits file")
    path = download_directory / "topic_edits.json"
    wait_until(firefox, lambda: path.exists() and path.stat().st_size)
    assert json.loads(path.read_text("utf-8"))[0]["rename"] == {"0": "First", "1": "Second"}


def test_served_page_saves_merge(firefox, copy_url, result_copy):
    firefox.get(f"{copy_url}#view=edit")
    for topic in 0, 1:
        find_element(firefox, f'[aria-label="Select topic {topic}"]').click()
    click_button(firefox, "Merge")
    wait_until(firefox, lambda: len(get_texts(firefox, ".edit-table tbody tr")) == 2)
    assert tf.load(result_copy).model.topics == 2
