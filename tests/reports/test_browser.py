"""The page as a browser sees it, moved away from every file that was written with it."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from coinbet.reports.cli import main
from tests.reports.folders import write_run, write_sweep

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and its driver")

EXPERIMENT = '../<script>document.title="run"</script>'
OPTIMIZER = r'<img src=x> $\mine$ "&amp;'
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    write_sweep(root, "adam", {0.1: [2], 1: [1, 1.2], 10: [None]}, experiment=EXPERIMENT)
    write_sweep(root, OPTIMIZER, {1: [0.5]}, experiment=EXPERIMENT)
    (write_run(root, seed=7, experiment=EXPERIMENT) / "result.json").unlink()
    main([str(root)])
    return root / "report"


@pytest.fixture(scope="module")
def browser(report, tmp_path_factory):
    page = tmp_path_factory.mktemp("alone") / "index.html"
    shutil.copy(report / "index.html", page)
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in (*FLAGS, "--no-sandbox") if os.geteuid() == 0 else FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # With the driver's path given, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        browser.get(page.as_uri())
        yield browser


def select(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def test_every_figure_shows_below_the_answer_and_nothing_fails_to_load(browser):
    images = select(browser, "img")
    assert [image.get_property("naturalWidth") for image in images] == [1210] * 4
    assert select(browser, "table")[0].location["y"] < images[0].location["y"]
    assert browser.get_log("browser") == []


def test_names_stay_text(browser):
    assert select(browser, "h2")[0].text == EXPERIMENT
    assert OPTIMIZER in [cell.text for cell in select(browser, "td")]
    assert select(browser, "script") == []


def test_links_lead_to_files_inside_the_report_or_to_sections(browser, report):
    links = {link.get_dom_attribute("href") for link in select(browser, "a")}
    written = {str(path.relative_to(report)) for path in report.rglob("*.*")} - {"index.html"}
    sections = {f"#{section.get_dom_attribute('id')}" for section in select(browser, "section")}
    assert links == written | sections


def test_unfinished_runs_are_listed_and_every_setting_unfolds(browser):
    assert "unfinished 100 of 100" in select(browser, "section")[-1].text
    [details] = select(browser, "details")
    assert "diverged" not in details.text
    select(details, "summary")[0].click()
    assert "1 of 1 diverged" in details.text


def test_the_page_fits_a_phone(browser):
    phone = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 380
