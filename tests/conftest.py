import os
import tempfile

import pytest

from support import browser, compilers, product, sizes
from support.page import Page


@pytest.fixture(params=compilers.ALL, ids=str)
def ghc(request):
    """Runs the test once for each compiler."""
    return request.param


@pytest.fixture(scope="module")
def driver():
    with browser.chromium() as started:
        yield started


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.full)])
def each_browser(request):
    with getattr(browser, request.param)() as started:
        yield started


@pytest.fixture
def open_page(each_browser):
    browser.resize(each_browser, 1400, 900)
    yield lambda *where: Page(each_browser, *where)
    assert browser.console_errors(each_browser) == []


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    if request.config.getoption("without_root"):
        request.getfixturevalue("without_root")


@pytest.fixture
def without_root(monkeypatch):
    """Records as an ordinary user, to whom BPF and perf events are denied, in a folder that this user can reach."""
    with tempfile.TemporaryDirectory(prefix="ghcprof-user-") as folder:
        monkeypatch.chdir(folder)
        monkeypatch.setattr(product, "recording_prefix", product.WITHOUT_ROOT)
        yield


@pytest.fixture(scope="session", autouse=True)
def sanitizer_folder(tmp_path_factory):
    """Where a sanitized ghcprof reports, so that a process whose exit status no test reads is heard too."""
    folder = tmp_path_factory.mktemp("sanitizers")
    for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS"):
        os.environ[variable] = f"log_path={folder}/report"
    return folder


@pytest.fixture(autouse=True)
def no_sanitizer_reports(sanitizer_folder):
    yield
    reports = ""
    for path in sanitizer_folder.iterdir():
        reports += path.read_text(errors="replace")
        path.unlink()
    assert "ERROR: " not in reports and "runtime error: " not in reports, reports


def pytest_addoption(parser):
    parser.addoption("--without-root", action="store_true", help="give every test the fixture of that name")
    parser.addoption("--counts", metavar="FILE", help="append how many tests passed, failed and were skipped")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Before -k and -m choose, so that they do not change which cases are marked."""
    for item in sizes.left_to_the_full_suite(items):
        item.add_marker("full")


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and config.getoption("counts") and not hasattr(config, "workerinput"):
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)
        with open(config.getoption("counts"), "a") as file:
            print(count("passed", "xpassed"), count("failed", "error"), count("skipped", "xfailed"), file=file)
