"""The page's controls, on recordings whose every figure is known."""
import random
from collections import Counter
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from support import browser
from support.built_recording import Process, Samples, build
from support.page import percent, svg_boxes
from support.page_payload import page_header
from support.product import Stacks, ghcprof, report_json

CHAIN = ";".join(f"warp/Warp.Run.step{i}" for i in range(30))
DEEP = ";".join(f"app/Deep.level{i}" for i in range(200))


def write_page(*groups, flags=()):
    ghcprof("report", build("a.data", *groups), *flags, "-o", "a.html")
    return "a.html"


@pytest.fixture
def page(open_page):
    """Five seconds: three of `search` on one thread, then two of `render` on another."""
    return open_page(write_page(
        Samples("app/Main.main;app/Shop.search;containers/Data.Map.insert", 2000, label="search"),
        Samples("app/Main.main;app/Shop.search;text/Data.Text.pack", 1000, label="search"),
        Samples("app/Main.main;app/Shop.render;aeson/Data.Aeson.encode;text/Data.Text.pack", 1500, thread=2,
                label="render", capability=1),
        Samples("app/Main.main;app/Shop.render", 500, thread=2, label="render", capability=1)))


def test_a_time_without_samples_says_so(open_page, each_browser):
    browser.resize(each_browser, 1920, 1000)
    page = open_page(write_page(Samples("main", 2000), flags=["--since", "5s"]))
    assert page.shown("#nothing") and page.text("#nothing h2") == "No samples"
    page = open_page(write_page(Samples("main", 2000)), "#range=7..8")
    assert page.shown("#nothing")
    page.click("#reset-range")
    assert not page.shown("#nothing")


@pytest.mark.parametrize("cut_in", ["the profile", "the script"])
def test_a_cut_file_says_so(each_browser, cut_in):
    html = Path(write_page(Samples("main", 10))).read_text()
    Path("cut.html").write_text(html[:html.rindex("</script>") - 40 if cut_in == "the profile" else len(html) // 2])
    each_browser.get(Path("cut.html").resolve().as_uri())
    each_browser.execute_script("document.getAnimations().forEach(animation => animation.finish())")
    browser.wait_for(each_browser, "document.body.innerText.includes('cut short')")
    browser.console_errors(each_browser)


def test_a_typed_range_is_the_range(page):
    page.type("#from", "0.5", Keys.TAB, "1", Keys.ENTER)
    assert page.text("#chosen") == "500.0 ms"
    page.type("#from", "3", Keys.TAB, "4", Keys.ENTER)
    assert (page.value("#from"), page.value("#to"), page.text("#reset-range")) == ("3", "4", "3 s to 4 s")
    assert page.text("#chosen") == "1.00 s" and page.entries("#hottest") == {"Data.Text.pack": 100}
    page.click("#enlarge")
    assert {"3.2 s", "3.8 s"} <= set(dict(page.drawn_texts("#timeline-canvas")))


def test_a_double_click_zooms_to_what_was_clicked(page):
    assert page.box(4, 0.5)[0] == "Data.Text.pack"
    page.mouse_at_box(3, 0.7).double_click().perform()
    assert page.texts("#breadcrumb .crumb") == ["All", "app", "main", "render"]


def test_the_zoom_outlasts_a_change_of_view(page):
    page.mouse_at_box(3, 0.7).click().perform()
    for keys in ["21", "31", "5"]:
        page.press(keys)
        assert page.texts("#breadcrumb .crumb")[-1] == "render"
    assert page.texts("#tree .name")[:2] == ["Shop.render", "Data.Aeson.encode"]
    page.click("#breadcrumb .crumb", "main")
    assert page.text("#tree .name") == "Main.main"


def test_the_header_has_the_figures_of_the_view(open_page):
    page = open_page(write_page(Samples("main;run", 3000), Samples("main;new", 114, event="alloc", weight=10**6)))
    assert page.texts("#facts > span")[:2] == ["3.00 s CPU time", "3,000 samples"] and not page.shown("#warnings")
    page.choose("#event", "alloc")
    assert page.texts("#facts > span")[:2] == ["114.0 MB allocated", "114 samples"]
    assert "only 114 samples" in page.text("#warnings") and "10 points" in page.text("#warnings")


def test_search_steps_through_the_matches(page):
    assert percent(page.search("pack")) == 50 and page.text("#match-number") == "in 2 places"
    crumbs = []
    for keys in [Keys.ENTER, Keys.ENTER, Keys.ENTER]:
        page.press(keys)
        crumbs.append(page.texts("#breadcrumb .crumb")[-2:])
    assert crumbs == [["encode", "pack"], ["search", "pack"], ["encode", "pack"]]
    page.click("#previous-match")
    assert page.text("#match-number") == "place 2 of 2"
    page.press("2", "n")
    assert page.texts("#breadcrumb .crumb") == ["All", "pack"]


def test_search_knows_packages_and_keeps_what_was_typed(page):
    assert percent(page.search("containers")) == 40
    assert page.search("nowhere") == "no match"
    page.press(Keys.ENTER)
    assert page.value("#search") == "nowhere"


def test_a_match_that_is_out_of_sight_is_pointed_to(open_page):
    page = open_page(write_page(Samples(f"{DEEP};needle", 30), Samples("main;other", 9000), Samples("main;thin", 1)))
    page.search("needle")
    page.settle()
    assert page.find("#flame").get_property("scrollTop") == 0, "the chain above it is folded"
    page.click("#chains")
    page.search("needl")
    assert page.find("#flame").get_property("scrollTop") > 3000
    page.search("thin")
    page.press(Keys.ENTER)
    assert page.box(2, 0.5)[0] == "thin"


def test_the_address_holds_the_view(page, open_page):
    def seen(shown):
        return shown.texts(".chip, .crumb, .tabs [aria-pressed=true], #details h2, #matched, #chosen")
    steps = [seen(page)]
    for act in [lambda: page.type("#from", "1", Keys.ENTER), lambda: page.choose("#group", "labels"),
                lambda: page.mouse_at_box(4, 0.9).click().perform(), lambda: page.search("text"),
                lambda: page.click("#tab-tree"), lambda: page.click("#details .hide")]:
        act()
        steps.append(seen(page))
    for step in steps[-2::-1]:
        page.go(-1)
        assert seen(page) == step
    page.go(len(steps) - 1)
    page.driver.refresh()
    page.wait_until_drawn()
    assert seen(page) == steps[-1]
    assert seen(open_page(page.driver.current_url)) == steps[-1]


@pytest.mark.parametrize("fragment", [
    "#view=x&event=x&range=x&span=9..1&group=x&merge=x&zoom=x&tracks=x&details=x&mark=x", "#range=1e400..&span=0..1e-9",
    "#span=1e15..1e16", "#focus=constructor:x", "#where=x&where=label:", "#thread=<img src=x>&process=x", "#%%%=%"])
def test_any_address_opens(open_page, fragment):
    page = open_page(write_page(Samples("main;run", 100)), fragment)
    assert page.shown("#nothing") != page.shown("#graph") and not page.texts("img")


def test_a_stale_choice_selects_nothing_and_can_be_undone(page, open_page):
    page = open_page("a.html", "#thread=gone")
    assert page.shown("#nothing") and page.value("#thread") == "gone"
    page.choose("#thread", "All")
    assert page.text("#chosen") == "5.00 s"


def test_the_call_tree_opens_and_closes(page):
    page.click("#tab-tree")
    assert page.rows("#tree")[2:6] == [["100.0%", "", "Main.main"], ["60.0%", "", "Shop.search"],
                                       ["40.0%", "40.0%", "Data.Map.insert"], ["20.0%", "20.0%", "Data.Text.pack"]]
    page.press(*[Keys.DOWN] * 4, Keys.LEFT)
    assert page.text("#details h2 .name") == "Shop.search"
    assert page.rows("#tree")[4] == ["40.0%", "10.0%", "Shop.render"]
    page.press(Keys.RIGHT, Keys.ENTER)
    assert page.texts("#tree .name") == ["Shop.search", "Data.Map.insert", "Data.Text.pack"]


def test_a_chain_is_folded_until_it_is_clicked(open_page):
    page = open_page(write_page(Samples(f"{CHAIN};left", 600), Samples(f"{CHAIN};right", 400)))
    assert page.box(2, 0.5)[0] == "⋯ 29 calls, from step0 to step28"
    assert (page.box(3, 0.5)[0], page.box(4, 0.9)[0]) == ("Warp.Run.step29", "right")
    page.mouse_at_box(2, 0.5).click().perform()
    assert [page.box(row, 0.5)[0] for row in (2, 3, 20)] == ["Warp.Run.step0", "Warp.Run.step1", "Warp.Run.step18"]


def test_the_minimap_scrolls_and_the_breadcrumb_goes_back(open_page):
    page = open_page(write_page(Samples(DEEP, 10)), "#chains=open")
    page.mouse_at("#minimap-canvas", 0.5, page.find("#minimap-canvas").rect["height"] / 2).click().perform()
    page.settle()
    level = int(page.box(12, 0.5)[0].removeprefix("Deep.level"))
    assert 85 < level < 115
    page.mouse_at_box(12, 0.5).click().perform()
    assert page.texts("#breadcrumb button")[-1] == f"level{level}"
    page.choose("#breadcrumb select", "Deep.level7")
    assert page.texts("#breadcrumb button")[-1] == "level7"


def test_a_narrow_label_keeps_the_name_and_the_share(open_page):
    name = "pkg/A.Very.Long.Module.Name.That.Goes.On.And.On.Internal.wanted"
    page = open_page(write_page(Samples("other", 850), Samples(name, 150)))
    texts = [text.strip() for text, _ in page.drawn_texts("#flame-canvas")]
    assert texts[texts.index("wanted") + 1] == "15.0%"
    ghcprof("report", "a.data", "-o", "a.svg")
    assert ">wanted <tspan>15.0%<" in Path("a.svg").read_text()


def test_a_package_has_one_colour_on_every_page():
    def colours(*counts):
        write_page(*(Samples(f"{name}/M.{name}", count) for name, count in zip(("text", "lens", "ghc"), counts)))
        return {group["name"]: (group["hue"], group["saturation"]) for group in page_header("a.html")["groups"]}
    assert colours(1, 20, 300) == colours(300, 20, 1)
    assert len(set(colours(1, 2, 3).values())) == len(colours(1, 2, 3))


def test_tracks(page):
    assert page.texts(".lane .name") == ["search: thread 1", "render: thread 2"]
    assert [page.track("render: thread 2", place) for place in (0.3, 0.8)] == [{}, {"Haskell": "1.0 cores"}]
    assert page.texts("#timeline-key .key") == ["Haskell"]
    page.click(".lane .name", "render: thread 2")
    assert page.text("#chosen") == "2.00 s"
    page.choose("#thread", "All")
    page.choose("#tracks", "Capabilities")
    assert [page.track("capability 0", place) for place in (0.3, 0.8)] == [{"Haskell": "1.0 cores"}, {}]


def test_a_search_marks_its_samples_in_the_timeline(open_page):
    """The stacks are of several depths, so that matches start and end anywhere in the words of a set of bits."""
    names = ["odd", "even"] * 4
    page = open_page(write_page(*(
        Samples(";".join(["main", f"{name}{i}", *(f"step{depth}" for depth in range(13 * i))]), 1000)
        for i, name in enumerate(names))))
    for wanted in ("odd", "even"):
        page.search(wanted)
        assert [list(page.track("CPU time", (i + 0.5) / len(names))) for i in range(len(names))] == \
            [["Haskell" if name == wanted else "the rest"] for name in names]


def test_a_tag_that_the_page_has_never_heard_of(open_page):
    page = open_page(write_page(Samples("main;run", 300, tags=[("tenant", "<b>acme")]),
                                Samples("main;run", 100, tags=[("tenant", "zeta")])))
    assert page.entries("#facet-tag-tenant") == {"<b>acme": 75, "zeta": 25}
    page.choose("#group", "tenant")
    assert [page.box(1, place) for place in (0.5, 0.9)] == [("<b>acme", "75.0% · 300.0 ms"),
                                                            ("zeta", "25.0% · 100.0 ms")]
    page.click("#facet-tag-tenant .name", "zeta")
    assert page.box(1, 0.1)[0] == "zeta"


def test_what_is_mostly_inferred_is_marked_wherever_it_shows(open_page):
    def compiling(declaration, count):
        return Samples("ghc/GHC.compile", count, tags=[("compiled-module", "Api"), ("declaration", declaration)])
    page = open_page(write_page(compiling("~Api.server", 600), compiling("Api.server", 150),
                                compiling("Api.client", 250)), "#group=declarations&tracks=declarations")
    assert page.texts("#facet-declarations .quiet") == ["60.0% inferred", ""]
    assert page.texts(".lane .quiet") == ["~750.0 ms", "250.0 ms"]
    assert page.box(1, 0.9)[0] == "Api.client"
    assert page.box(1, 0.5)[0] == "~Api.server" and "80.0% of this is inferred" in page.text("#tooltip")
    page.mouse_at_box(1, 0.5).click().perform()
    page.press("f")
    assert page.entries("#facet-declarations") == {"Api.server": 75}


def test_a_finding_opens_the_page_and_leads_to_its_function(open_page):
    evaluating = "main/Main.main;main/Interp.eval"
    page = open_page(write_page(Samples(evaluating, 200), Samples(f"{evaluating};base/GHC.Float.timesDouble", 700),
                                Samples(f"{evaluating};base/GHC.Num.*", 20), Samples("main/Main.main", 80),
                                flags=["--own", "main"]))
    [finding] = report_json("a.data", "--own", "main")["findings"]
    assert page.in_sight("#sidebar h2")[0] == "Findings" and page.text(".finding p").startswith(finding["text"])
    assert finding["advice"] in page.text(".finding details[open]")
    page.click(".finding .link")
    assert (page.text("#focus-name"), page.text("#focus-share")) == ("Interp.eval", "92.0%")


def test_more_tracks_and_fewer(open_page):
    page = open_page(write_page(*(Samples("main", 100 - thread, thread=thread) for thread in range(1, 8)),
                                Samples("main", 1, process=Process("helper", 200))))
    assert page.texts(".lane .name") == [f"thread {thread}" for thread in range(1, 5)]
    page.click("#more-tracks")
    assert page.texts(".lane .name")[6:] == ["thread 7 of app (100)", "thread 1 of helper (200)"]
    page.click("#more-tracks")
    assert len(page.texts(".lane")) == 4


def random_samples(seed):
    generator = random.Random(seed)
    names = [f"p{i % 3}/M{i % 6}.f{i}" for i in range(12)]
    return [Samples(";".join(generator.choices(names, k=generator.randint(2, 14))), generator.randint(1, 30))
            for _ in range(80)]


@pytest.mark.parametrize("fragment, flags", [
    ("", []), ("#recursion=fold", ["--fold-recursion"]), ("#hide=M1.f1", ["--hide", "M1.f1"]),
    ("#merge=module", ["--by", "module"]), ("#merge=package&recursion=fold", ["--by", "package", "--fold-recursion"]),
    ("#focus=function:M3.f3&merge=module", ["--focus", "M3.f3", "--by", "module"])], ids=lambda value: str(value))
def test_the_page_shapes_stacks_as_report_does(open_page, fragment, flags):
    page = open_page(write_page(*random_samples(7)), fragment)
    whole, stacks = Stacks.of("a.data").total(), Stacks.of("a.data", *flags)

    def share(wanted):
        return pytest.approx(100 * stacks.where(wanted).total() / whole, abs=0.051)
    shown = page.functions()
    assert shown == {name: (share(lambda stack: stack[-1] == name), share(lambda stack: name in stack))
                     for name in {name for stack in stacks for name in stack[1:]}}

    name = next(iter(shown))
    page.click("#functions .name", name)
    callers, callees = Counter(), Counter()
    for stack, count in stacks.where(lambda stack: name in stack).items():
        callers[stack[stack.index(name) - 1]] += 100 * count / whole
        if stack[-1] != name:
            callees[stack[-stack[::-1].index(name)]] += 100 * count / whole
    assert page.entries("#callees") == pytest.approx(dict(callees), abs=0.051)
    if "--focus" not in flags:
        assert page.entries("#callers") == pytest.approx(dict(callers), abs=0.051)


def test_hiding_and_folding_by_the_controls(page):
    page.mouse_at_box(3, 0.1).click().perform()
    page.press("h")
    assert page.texts(".chip .name") == ["Shop.search"] and "Shop.search" not in page.functions()
    page.click(".chip")
    page.choose("#merge", "Packages")
    assert page.functions() == {"text": (50, 50), "containers": (40, 40), "app": (10, 100), "aeson": (0, 30)}
    page.click("#recursion")
    assert "recursion=fold" in page.driver.current_url


def test_the_svg_is_short_and_fills_the_width(each_browser):
    build("a.data", *(Samples(f"{DEEP};hot{i}", 300) for i in range(3)),
          *(Samples(";".join(DEEP.split(";")[:depth]), 1) for depth in range(1, 200)))
    ghcprof("report", "a.data", "-o", "a.svg")
    boxes = {name: rect for name, _, rect in svg_boxes("a.svg")}
    assert {"hot0", "hot1", "hot2"} <= set(boxes) and float(boxes["hot0"].get("y")) < 1000
    each_browser.get(Path("a.svg").resolve().as_uri())
    for width in (900, 1920):
        browser.resize(each_browser, width, 500)
        drawn = each_browser.execute_script("return document.querySelector('g rect').getBoundingClientRect().width")
        assert 0.94 * width < drawn < width
    ghcprof("report", "a.data", "-o", "a.svg", "--min-percent", "0.1")
    assert len(svg_boxes("a.svg")) > 200
