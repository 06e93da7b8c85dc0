"""Headless Chromium, driven through Selenium, and the npm packages of tests/web."""
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.wait import WebDriverWait

from .product import ROOT, run

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1400,1000"]


def npm_package(name):
    """The folder of a package that tests/web/package.json lists. They are installed on first use."""
    run(["make", "-C", ROOT, "web-tools"])
    return ROOT / "tests/web/node_modules" / name


@contextmanager
def chromium():
    """A Selenium driver for a browser with a fresh profile."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    driver_path = shutil.which("chromedriver")
    assert browser and driver_path, "chromium and chromedriver must be on PATH: run packaging/install-packages test"
    options = webdriver.ChromeOptions()
    # A snap's driver can start only the browser inside the snap, which it finds by itself.
    if not Path("/snap/bin/chromium").exists():
        options.binary_location = browser
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    driver = webdriver.Chrome(service=Service(driver_path), options=options)
    try:
        yield driver
    finally:
        driver.quit()


def wait_for(driver, expression, seconds=60):
    """The value of a JavaScript expression, once it is true."""
    return WebDriverWait(driver, seconds, poll_frequency=0.05).until(
        lambda _: driver.execute_script(f"return {expression}"), f"never true: {expression}")


def console_errors(driver):
    """Uncaught exceptions, failed loads and policy violations since the last call."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
