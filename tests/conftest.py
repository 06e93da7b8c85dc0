import os

import pytest

from support import browser, compilers
from support.page import Page


@pytest.fixture(params=compilers.ALL, ids=str)
def ghc(request):
    """Runs the test once for each compiler."""
    return request.param


@pytest.fixture(scope="module")
def driver():
    with browser.chromium() as started:
        yield started


@pytest.fixture
def open_page(driver):
    yield lambda path: Page(driver, path)
    assert browser.console_errors(driver) == []


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and not hasattr(config, "workerinput"):
        def count(*outcomes):
            return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)
        print(f"{count('passed')} passed, {count('failed', 'error')} failed, {count('skipped')} skipped")
