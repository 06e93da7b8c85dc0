"""The HTML page in a browser, and the SVG. What they show is checked against `report -f folded`."""
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from support.compilers import GHC_9_6
from support.page import percent, svg_boxes
from support.product import Stacks, ghcprof, report_json

SLOW_PASS = "SlowPlugin.slowPass"


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Stock ghc with the plugin, and then a program with labelled threads."""
    folder = tmp_path_factory.mktemp("page")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        commands = [GHC_9_6.plugin_command("own", "-g"), GHC_9_6.command(GHC_9_6.shares("-g", "-threaded"), "threads")]
        ghcprof("record", "-e", "cpu,alloc", "-o", "ghc.data", "-o", "ghc.html", "--", "sh", "-c",
                " && ".join(map(shlex.join, commands)))
    return folder / "ghc.data"


@pytest.fixture(scope="module")
def stacks(recording):
    return Stacks.of(recording)


@pytest.fixture
def page(open_page, recording):
    return open_page(recording.with_suffix(".html"))


def share(stacks, wanted):
    """In percent, to the page's one decimal."""
    return pytest.approx(100 * stacks.where(wanted).total() / stacks.total(), abs=0.11)


def heaviest(stacks, key):
    counts = Counter()
    for stack, count in stacks.items():
        counts[key(stack)] += count
    return counts.most_common(1)[0][0]


def in_plugin(stack):
    return any("SlowPlugin." in frame for frame in stack)


def test_opens_on_the_whole_profile(page, stacks):
    assert f"{stacks.total():,} samples" in page.texts("#facts span")
    name, amount = page.box(1, 0.01)
    assert name == heaviest(stacks, lambda stack: stack[0])
    assert percent(amount) == share(stacks, lambda stack: stack[0] == name)
    assert page.driver.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_click_zooms_and_the_button_resets(page):
    name, amount = page.box(1, 0.01)
    beside = percent(amount) / 100 + 0.02
    assert page.box(1, beside)[0] != name
    page.mouse_at_box(1, 0.01).click().perform()
    assert page.box(1, beside)[0] == name == page.text("#details h2 .name")
    page.click("#reset-zoom")
    assert page.box(1, beside)[0] != name
    assert not page.shown("#reset-zoom")


def test_keys_move_and_zoom(open_page, recording):
    page = open_page(recording.with_suffix(".html"), "#chains=open")
    first, second = page.box(1, 0.01)[0], page.box(2, 0.01)[0]
    page.press(Keys.DOWN, Keys.DOWN)
    assert page.text("#details h2 .name") == second
    page.press(Keys.UP)
    assert page.text("#details h2 .name") == first
    page.press(Keys.RIGHT, Keys.ENTER)
    assert page.box(1, 0.01)[0] == page.text("#details h2 .name") != first
    page.press(Keys.ESCAPE, Keys.LEFT)
    assert page.box(1, 0.01)[0] == page.text("#details h2 .name") == first


def test_the_plugin_is_one_click_away(page, stacks):
    assert percent(page.text("#plugins .gauge")) == share(stacks, in_plugin)
    page.click("#plugins button")
    assert page.box(1, 0.01)[0].startswith("SlowPlugin.")
    assert page.texts("#tooltip .badge") == ["plugin"]
    assert re.search(r"SlowPlugin\.hs:\d+", page.text("#tooltip"))
    page.click("#reset-focus")
    assert not page.box(1, 0.01)[0].startswith("SlowPlugin.")
    page.press("p")
    assert percent(page.text("#focus-share")) == share(stacks, in_plugin)


def test_gc_plugin_and_packages_differ_in_colour(page):
    colours = page.colours("#legend")
    compiler = next(name for name in colours if name.split(":")[0] == "ghc")
    assert len({colours[name] for name in ("GC", compiler, "main", page.text("#plugins .name"))}) == 4
    page.click("#legend .name", "GC")
    assert percent(page.text("#matched")) > 1
    page.click("#legend .name", "GC")
    assert page.text("#matched") == ""


def test_by_module_the_legend_tells_the_runtime_from_the_collector(open_page, recording):
    ghcprof("report", recording, "--by", "module", "-o", "modules.html")
    page, split = open_page("modules.html"), report_json(recording)["split"]
    shares = dict(zip(page.texts("#legend .name"), map(percent, page.texts("#legend .share"))))
    assert shares["GC"] == pytest.approx(100 * split["gc"], abs=0.11) and shares["runtime"] > 0


def test_inverted_starts_at_the_leaves(page, stacks):
    page.click("#tab-inverted")
    leaf, amount = page.box(1, 0.005)
    assert percent(amount) == share(stacks, lambda stack: stack[-1] == leaf)
    assert percent(amount) == share(stacks, lambda stack: stack[-1] == heaviest(stacks, lambda each: each[-1]))
    caller, amount = page.box(2, 0.005)
    assert percent(amount) == share(stacks, lambda stack: stack[-2:] == (caller, leaf))


def test_the_table_agrees_and_sorts(page, stacks):
    page.click("#tab-functions")
    rows = page.rows("#functions")
    for self_share, _, total_share, _, name, *_ in rows[:25]:
        assert percent(self_share) == share(stacks, lambda stack: stack[-1] == name)
        assert percent(total_share) == share(stacks, lambda stack: name in stack[1:])
    for title, column, key in [("Total", 2, percent), ("Function", 4, str), ("Self", 0, percent)]:
        for descending in [key is percent, key is not percent]:
            page.click("#functions th button", title)
            values = [key(row[column]) for row in page.rows("#functions")]
            assert values == sorted(values, reverse=descending)
    page.click("#functions .more")
    assert len(page.rows("#functions")) > len(rows)


def test_callers_callees_and_focus(page, stacks):
    page.press("3")
    page.search(SLOW_PASS)
    page.click("#functions .name", SLOW_PASS)

    def neighbour(stack, step):
        stack = stack[::-step]
        return stack[stack.index(SLOW_PASS) - 1] if SLOW_PASS in stack[1:] else None
    for section, step in [("#callers", -1), ("#callees", 1)]:
        assert page.entries(section)
        for name, value in page.entries(section).items():
            assert value == share(stacks, lambda stack: neighbour(stack, step) == name)

    callee = page.text("#callees .name")
    page.click("#callees button")
    assert page.text("#details h2 .name") == callee
    page.click("#details .focus")
    page.press("1")
    name, amount = page.box(1, 0.99)
    assert (name, percent(amount)) == (callee, share(stacks, lambda stack: callee in stack))


def test_keys_in_the_table(page):
    page.press("3", Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.UP)
    name = page.rows("#functions")[1][4]
    assert page.text("#details h2 .name") == name
    page.press("f")
    assert page.text("#focus-name") == name


def test_search(page, stacks):
    plain = page.box_colour(1, 0.5)
    assert percent(page.search("slowplugin.")) == share(stacks, in_plugin)
    assert page.box_colour(1, 0.5) != plain
    assert page.search("Slowplugin.") == "no match"
    assert percent(page.search(r"/^\[gc]$/")) == share(stacks, lambda stack: "[gc]" in stack)
    assert page.search("/(/") == "not a valid pattern"
    page.press(Keys.ESCAPE)
    assert page.box_colour(1, 0.5) == plain
    page.press("/", "[gc]")
    page.click("#focus-matches")
    assert page.box(1, 0.5)[0] == "[gc]"


def test_no_label_of_the_timeline_is_cut_off(open_page, recording):
    ghcprof("report", recording, "--until", "1.005", "-o", "second.html")
    room_by_label = dict(open_page("second.html").drawn_texts("#timeline-canvas"))
    assert "0.8 s" in room_by_label and min(room_by_label.values()) >= 0


def test_the_timeline_selects_a_range(page, recording):
    whole = page.text("#chosen")
    page.mouse_at("#timeline-canvas", 0.1, 20).click_and_hold().perform()
    page.mouse_at("#timeline-canvas", 0.4, 20).release().perform()
    since, until = (page.find(field).get_property("value") for field in ("#from", "#to"))
    assert float(until) / float(since) == pytest.approx(4, rel=0.05)
    part = Stacks.of(recording, "--since", since, "--until", until)
    assert 1000 * page.seconds("#chosen") == pytest.approx(part.total() / 0.997, abs=12)
    page.click("#reset-range")
    assert page.text("#chosen") == whole

    page.find("#from").send_keys("0.5", Keys.TAB)
    page.press("1.5", Keys.ENTER)
    part = Stacks.of(recording, "--since", "0.5", "--until", "1.5")
    assert percent(page.search("[gc]")) == share(part, lambda stack: "[gc]" in stack)


def test_process_thread_and_event_menus(page, recording, stacks):
    page.choose("#process", "shares (")
    assert page.box(1, 0.99)[0] == "shares"
    page.choose("#thread", "beta")
    beta = Stacks.of(recording, "--label", "beta")
    assert 1000 * page.seconds("#chosen") == pytest.approx(beta.total() / 0.997, rel=0.02)
    page.choose("#process", "All")
    page.choose("#event", "alloc")
    assert page.text("#chosen").endswith("B")
    assert percent(page.search("SlowPlugin.")) == share(Stacks.of(recording, "-e", "alloc"), in_plugin)


def test_hot_lines_quote_the_source(page, recording):
    page.press("p", "4")
    hottest = "#source .excerpt:has(.hot)"
    path, number = page.text(f"{hottest} .place").rsplit(":", 1)
    lines = (GHC_9_6.plugin("-g").parent / Path(path).name).read_text().splitlines()
    assert page.texts(f"{hottest} code")[:7] == lines[int(number) - 4:int(number) + 3]
    assert percent(page.text(f"{hottest} .hot .gauge")) > 1
    page.click(f"{hottest} .link")
    assert lines[int(number) - 1] in page.texts("#hot-lines code")


def test_theme_and_help(page):
    def brightness():
        return sum(page.box_colour(2, 0.01)[:3]), sum(map(int, re.findall(
            r"\d+", page.find("body").value_of_css_property("background-color"))[:3]))
    light = brightness()
    page.click("#theme")
    assert all(dark < 0.6 * bright for dark, bright in zip(brightness(), light))
    page.press("t")
    assert brightness() == light
    page.press("?")
    assert page.shown("#help")
    page.click("#close-help")
    assert not page.shown("#help")
    page.click("#show-help")
    assert page.shown("#help")


def test_report_options_shape_the_page(open_page, recording, stacks):
    ghcprof("report", recording, "--invert", "--hide", "[gc]", "-o", "inverted.html")
    page = open_page("inverted.html")
    assert page.find("#tab-inverted").get_attribute("aria-pressed") == "true"
    assert "--hide [gc]" in page.texts("#facts span")
    page.press("1")
    assert page.box(1, 0.01)[0] == heaviest(stacks, lambda stack: stack[0])


def test_a_profile_without_samples(open_page, recording):
    ghcprof("report", recording, "--focus", "Nothing.here", "-o", "empty.html")
    page = open_page("empty.html")
    page.press(Keys.DOWN, Keys.ENTER, "2", "3")
    assert page.text("#nothing h2") == "No samples" and page.shown("#nothing")
    ghcprof("report", recording, "--focus", "Nothing.here", "-o", "empty.svg")
    assert svg_boxes("empty.svg") == []


def test_svg_widths_are_shares(recording, stacks):
    ghcprof("report", recording, "-o", "ghc.svg", "--min-percent", "0")
    boxes = svg_boxes("ghc.svg")
    assert len(boxes) == 1 + len({stack[:end] for stack in stacks for end in range(1, len(stack) + 1)})
    collections = [rect for name, _, rect in boxes if name == "[gc]"]
    drawn = sum(float(rect.get("width")) + 0.8 for rect in collections) / float(boxes[0][2].get("width"))
    assert drawn == pytest.approx(stacks.share("[gc]"), abs=0.004)
    assert "(plugin)" in Path("ghc.svg").read_text()
