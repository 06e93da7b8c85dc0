"""The HTML page in a browser, and the SVG, made from folded stacks."""
from pathlib import Path

import pytest

from support import browser
from support.page import svg_boxes
from support.product import ghcprof

HOSTILE = [">>=", "<|>", "</script>", "<!--", "]]>", "<img src=x onerror=alert(1)>", "&amp", "\"'`${x}\\", "@PROFILE@",
           "λ→名前"]


def test_hostile_names_stay_text(open_page):
    Path("hostile.folded").write_text("".join(f"main;{name} {100 - i}\n" for i, name in enumerate(HOSTILE)))
    ghcprof("report", "hostile.folded", "-o", "hostile.html")
    page = open_page("hostile.html")
    assert [page.box(2, (i + 0.7) / len(HOSTILE))[0] for i in range(len(HOSTILE))] == HOSTILE
    page.press("3")
    assert [row[4] for row in page.rows("#functions")] == HOSTILE + ["main"]
    for name in HOSTILE[:5]:
        page.search(name)
        assert [row[4] for row in page.rows("#functions")] == [name]
        page.click("#functions .name")
        assert page.text("#details h2 .name") == name
    assert len(page.texts("script, img")) == 2

    ghcprof("report", "hostile.folded", "-o", "hostile.svg")
    assert [name for name, _, _ in svg_boxes("hostile.svg")] == ["all", "main", *HOSTILE]
    Path("control.folded").write_bytes("a\x01\uffff\ufffe;".encode() + b"b 1\nc\x9d\xff 1\n")
    ghcprof("report", "control.folded", "-o", "control.svg")
    assert {name.replace("?", "") for name, _, _ in svg_boxes("control.svg")} == {"all", "a", "b", "c\xff"}


def test_the_policy_stops_other_scripts(open_page):
    Path("a.folded").write_text("main 1\n")
    html = ghcprof("report", "a.folded", "-f", "html").stdout
    Path("a.html").write_text(html.replace("</body>", "<script>window.ran = true</script></body>"))
    page = open_page("a.html")
    assert page.driver.execute_script("return window.ran") is None
    assert page.driver.name == "firefox" or "Content Security Policy" in " ".join(browser.console_errors(page.driver))


def test_guesses_and_gaps_are_marked(open_page):
    Path("a.folded").write_text("app;[incomplete];~Data.Map.insert 10\n")
    ghcprof("report", "a.folded", "-o", "a.html")
    page = open_page("a.html")
    assert page.box(2, 0.5)[0] == "[incomplete]" and "could not be followed" in page.text("#tooltip")
    assert page.box(3, 0.5)[0] == "~Data.Map.insert" and "guess" in page.text("#tooltip")


def test_a_comparison_shows_what_vanished(open_page):
    Path("before.folded").write_text("main;same 4000\nmain;grew 1000\nmain;gone 2500\n")
    Path("after.folded").write_text("main;same 4030\nmain;grew 3000\nmain;fresh 1500\n")
    ghcprof("diff", "before.folded", "after.folded", "-o", "change.html")
    page = open_page("change.html")
    places = [0.25, 0.6, 0.8, 0.95]
    boxes = [page.box(2, place) for place in places]
    assert [(name, amount.rsplit(" ", 1)[1]) for name, amount in boxes] == \
        [("same", "(+0.8%)"), ("grew", "(+200.0%)"), ("gone", "(vanished)"), ("fresh", "(new)")]
    same, grew, gone, fresh = (red - blue for red, _, blue, _ in (page.box_colour(2, place) for place in places))
    assert gone < -100 < -10 < same < 10 < grew < fresh
    page.press("3")
    assert page.rows("#functions")[0][:3] == ["−2,500 samples", "2,500 samples", "0"]

    ghcprof("diff", "before.folded", "after.folded", "-o", "change.svg")
    drawn = svg_boxes("change.svg")[2:]
    assert [(name, amount.rsplit(" ", 1)[1]) for name, amount, _ in drawn] == \
        [("same", "+0.8%"), ("grew", "+200.0%"), ("gone", "vanished"), ("fresh", "new")]
    for place, (_, _, rect) in zip(places, drawn):
        assert tuple(bytes.fromhex(rect.get("fill")[1:])) == pytest.approx(page.box_colour(2, place)[:3], abs=1)
