"""The page of a build, a loaded service and a leaking heap: the culprit is in sight, and the controls agree with
`report`. Those that need cabal's sources or warp are left to the full suite."""
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from support import browser, builds, service
from support.compilers import GHC_9_6, GHC_9_10
from support.heaps import planted
from support.page import percent
from support.pauses import pauses_program
from support.product import Stacks, ghcprof, report_json
from support.recording import started


def recorded(function):
    """A fixture for the module: the path of the recording that `function` makes, with its page beside it."""
    @pytest.fixture(scope="module", name=function.__name__)
    def fixture(tmp_path_factory):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path_factory.mktemp(function.__name__))
            function("-o", "work.data", "-o", "work.html")
            return Path("work.data").absolute()
    return fixture


@recorded
def build(*outputs):
    ghcprof("record", *outputs, "--", *builds.cabal_command(GHC_9_6, 1, "haskell-polyparse"))


@recorded
def shop(*outputs):
    command = GHC_9_10.command(service.build(GHC_9_10) / "shop")
    with service.loaded(command, ["/search?q=widget"] + ["/product/42"] * 20, 50, clients=4) as process:
        ghcprof("record", *outputs, "-d", 3, "-p", process.pid)


@recorded
def leak(*outputs):
    with planted(GHC_9_10, "thunks", 100_000) as process:
        ghcprof("heap", *outputs, "-p", process.pid)


@pytest.fixture
def first_screen(open_page, each_browser):
    browser.resize(each_browser, 1280, 720)
    return lambda recording: open_page(recording.with_suffix(".html"))


@pytest.mark.full
def test_a_build_opens_on_its_dearest_module(first_screen, build):
    page = first_screen(build)
    modules = builds.timings(build.parent)[0]
    dearest = [name for name, _ in modules.most_common(2)]
    assert page.in_sight("#facet-modules .name")[0] in dearest
    assert set(page.texts(".lane .name")[:2]) == set(dearest)
    assert len(page.texts("#legend .name")) >= 8 and page.shown("#minimap")

    row = report_json(build)["build"]["declarations"][0]
    assert row["name"] in page.in_sight("#facet-declarations .name")
    assert any("inferred" in text for text in page.in_sight("#facet-declarations .quiet"))


@pytest.mark.full
def test_a_service_opens_on_the_owner_and_its_line_is_a_click_away(first_screen, shop):
    page = first_screen(shop)
    assert page.in_sight(".owner .name")[0] == "Shop.Catalog.facetsOf" and "inferred" in page.text(".owner .quiet")
    rows = {row["name"]: f"{Path(row['file']).name}:{row['line']}"
            for row in report_json(shop)["owners"] if row["file"]}
    assert all(place.endswith(rows.get(name, ""))
               for name, place in zip(page.texts(".owner .name"), page.texts(".owner > .quiet")))
    assert page.track("Heap", 0.6) and len(page.texts(".lane")) == 4
    page.click(".owner")
    assert page.in_sight("#hot-lines .hot code")[0] == "facetsOf = take 1000 . nub . concatMap tags"
    assert page.text("#hot-lines .hot .gauge").startswith("~")


def test_a_heap_opens_on_the_leak_and_its_holders_are_a_click_away(first_screen, leak):
    page = first_screen(leak)
    [suspect] = report_json(leak)["suspects"]
    assert suspect["text"] in page.in_sight(".finding p")[0] and suspect["advice"] in page.text(".finding details")
    assert (page.text("#tab-functions"), page.text("#tab-tree")) == ("Objects", "Holder tree")
    page.click(".finding .link")
    path = suspect["path"].split(" > ")
    assert page.find("#breadcrumb .crumb:last-child").get_attribute("title").startswith(path[-1])
    assert page.box(2, 0.5)[0].startswith(path[0])


@pytest.mark.parametrize("work", [pytest.param("build", marks=pytest.mark.full),
                                  pytest.param("shop", marks=pytest.mark.full), "leak"])
def test_the_controls_agree_with_report(first_screen, request, work):
    recording = request.getfixturevalue(work)
    page, whole = first_screen(recording), Stacks.of(recording)

    def share(wanted, *flags):
        return pytest.approx(100 * Stacks.of(recording, *flags).where(wanted).total() / whole.total(), abs=0.11)

    hottest = page.text("#hottest .name")
    assert percent(page.search(f"/^{re.escape(hottest)}$/")) == share(lambda stack: hottest in stack)
    page.press(Keys.ENTER)
    assert page.text("#details h2 .name") == hottest
    crumbs = page.texts("#breadcrumb button")
    page.click("#tab-tree")
    page.driver.refresh()
    page.wait_until_drawn()
    assert page.text("#tree .name") == hottest and page.texts("#breadcrumb button") == crumbs

    page.press(Keys.ESCAPE, "h")
    name, shown = next(iter(page.entries("#hottest").items()))
    assert name != hottest and shown == share(lambda stack: [frame for frame in stack if frame != hottest][-1] == name)
    page.go(-1)
    assert page.text("#hottest .name") == hottest

    page.choose("#merge", "Modules")
    page.click("#recursion")
    module, (_, total) = next(row for row in page.functions().items() if re.fullmatch(r"([A-Z]\w*\.)+[A-Z]\w*", row[0]))
    assert total == share(lambda stack: module in stack, "--by", "module", "--fold-recursion")


def test_a_slow_line_of_a_build_is_quoted_until_its_file_changes(open_page, monkeypatch):
    def quoted():
        ghcprof("report", "a.data", "-o", "a.html")
        page = open_page("a.html")
        page.click("#facet-lines .name", f"Planted.hs:{line}")
        assert page.in_sight("#source .place")[0].endswith(f"/Planted.hs:{line}")
        return page.texts("#source .hot code")[:1]

    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        line = builds.FAMILY.write()
        os.chmod("Planted.hs", 0o644)
        ghcprof("record", "-o", "a.data", "--", *builds.FAMILY.command(GHC_9_10))
        assert quoted() == [], "the folder is private"
        os.chmod(folder, 0o755)
        assert quoted() == [builds.FAMILY.text]
        Path("Planted.hs").touch()
        assert quoted() == []


def test_each_wait_has_a_colour_and_the_timeline_has_no_gaps(open_page):
    program = GHC_9_10.program(["Waiting.hs"], GHC_9_10.name_flags[-1], "-threaded")
    with started(GHC_9_10.command(program, "states"), stdin=subprocess.PIPE) as process:
        list(iter(process.stdout.readline, "ready\n"))
        ghcprof("record", "-e", "wall", "-d", 1.5, "-p", process.pid, "-o", "a.html")
    page = open_page("a.html")
    colours = page.colours("#timeline-key")
    waits = ["[wait: MVar]", "[wait: STM]", "[wait: delay]"]
    assert len({colours[name] for name in waits}) == len(waits)
    # A busy machine can put off a look for so long that the page leaves a gap.
    assert sum(waits[0] in page.track("Wall-clock time", 0.4 + step / 50) for step in range(20)) >= 14


def test_a_pause_is_a_click_from_the_code_that_caused_it(open_page):
    ghcprof("record", "-e", "cpu,pause", "-o", "a.data", "-o", "a.html", "--",
            *GHC_9_10.command(pauses_program(GHC_9_10, "-threaded"), "sleep", 2, "+RTS", "-N2"))
    page = open_page("a.html")
    longest = report_json("a.data")["gc"]["longest_pause_seconds"]
    assert page.seconds("#pauses .gauge") == pytest.approx(longest, rel=0.01)
    assert {"Heap", "Pauses"} <= set(page.texts("#track-labels .name"))
    page.click("#pauses .row")
    assert page.seconds("#chosen") == pytest.approx(longest, abs=2 / 997)
    assert page.text(".owner .name") == "Main.sleeper" and "rests on" not in page.text("#warnings")
    assert "waiting for a thread" in page.track("Pauses", 0.5) and page.track("Time paused", 0.5)
