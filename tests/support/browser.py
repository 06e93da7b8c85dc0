"""Headless Chromium and Firefox, driven through Selenium, and the npm packages of tests/web."""
import os
import shutil
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.firefox.service import Service as GeckoService
from selenium.webdriver.support.wait import WebDriverWait

from . import compilers
from .product import ROOT, run

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1400,1000"]
FIREFOX_PREFERENCES = {
    **dict.fromkeys([
        "app.normandy.enabled", "app.update.auto", "browser.region.update.enabled", "browser.search.update",
        "browser.safebrowsing.malware.enabled", "browser.safebrowsing.phishing.enabled",
        "browser.newtabpage.enabled", "datareporting.healthreport.uploadEnabled", "datareporting.usage.uploadEnabled",
        "datareporting.policy.dataSubmissionEnabled", "dom.push.connection.enabled", "extensions.update.enabled",
        "extensions.getAddons.cache.enabled", "extensions.systemAddon.update.enabled",
        "network.captive-portal-service.enabled", "network.connectivity-service.enabled", "network.prefetch-next",
        "media.gmp-manager.updateEnabled", "toolkit.telemetry.enabled", "toolkit.telemetry.unified"], False),
    "browser.region.network.url": "",
    # No name resolves, so whatever is left of its background traffic goes nowhere.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}
# Debian has no package of it.
GECKODRIVER = "geckodriver=0.37.1"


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


def geckodriver():
    if shutil.which("geckodriver"):
        return shutil.which("geckodriver")
    conda = next(filter(shutil.which, ("micromamba", "mamba", "conda")), None)
    assert conda, "geckodriver must be on PATH, or else micromamba, mamba or conda to fetch it"
    return compilers.cached((GECKODRIVER.replace("=", "-"),), [], lambda folder: run(
        [conda, "create", "-y", "-p", folder / "env", "-c", "conda-forge", GECKODRIVER])) / "env/bin/geckodriver"


@contextmanager
def firefox():
    """The same for Firefox."""
    browser = shutil.which("firefox-esr") or shutil.which("firefox")
    assert browser, "firefox must be on PATH: run packaging/install-packages test-full"
    options = webdriver.FirefoxOptions()
    options.binary_location = browser
    options.add_argument("--headless")
    for name, value in FIREFOX_PREFERENCES.items():
        options.set_preference(name, value)
    driver = webdriver.Firefox(service=GeckoService(str(geckodriver()), log_path=os.devnull), options=options)
    try:
        driver.set_window_size(1400, 1000)
        yield driver
    finally:
        driver.quit()


def resize(driver, width, height):
    """Of the page itself, without the window's frame."""
    inner, outer = driver.execute_script("return [innerWidth, innerHeight]"), driver.get_window_size()
    if inner != [width, height]:
        driver.set_window_size(width + outer["width"] - inner[0], height + outer["height"] - inner[1])
        wait_for(driver, f"innerWidth === {width}")


def wait_for(driver, expression, seconds=60):
    """The value of a JavaScript expression, once it is true."""
    return WebDriverWait(driver, seconds, poll_frequency=0.05).until(
        lambda _: driver.execute_script(f"return {expression}"), f"never true: {expression}")


def console_errors(driver):
    """Uncaught exceptions, failed loads and policy violations since the last call. Firefox's driver keeps no log, so
    there it is the page's own report of an exception."""
    if driver.name == "firefox":
        return driver.execute_script("return [...document.querySelectorAll('#failure:not([hidden])')]"
                                     ".map(element => element.textContent)")
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]
