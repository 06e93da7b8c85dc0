"""The tables, listings and comparisons of a build, from recordings whose every figure is known."""
import re
from pathlib import Path

from support.built_recording import Process, Samples, build
from support.page_payload import page_facets, page_header
from support.product import Stacks, ghcprof, report_json

GHC = Process("ghc")


def work(count, module, phase, **more):
    tags = {"compiled-package": "shop", "compiled-module": module, "phase": phase}
    tags |= {key.replace("_", "-"): value for key, value in more.items()}
    return Samples("ghc/GHC.Driver.Main.hscSimplify", count, GHC, tags=tuple(tags.items()))


def shop(path="shop.data", family=400):
    return build(path, Samples("main", 100, GHC),
                 work(family, "Api", "Renamer/typechecker", declaration="Api.server", compiled_line="src/Api.hs:5",
                      family="Nub"),
                 work(100, "Api", "Simplifier", declaration="Api.server", compiled_line="src/Api.hs:5"),
                 work(100, "Api", "CodeGen"),
                 work(200, "Db", "Splice mkPersist", declaration="$(mkPersist) (Db)", compiled_line="src/Db.hs:9"),
                 work(100, "Db", "Plugin natnormalise", declaration="Db.rows", compiled_line="src/Db.hs:20"))


def tables(screen):
    """The rows of each table with a share and an amount, by title."""
    return {title: [(name, float(share)) for share, name in re.findall(r"([\d.]+)% +[\d.]+ \w+  (.*)", rows)]
            for title, rows in re.findall(r"^ total +(\S.*)\n((?:.+\n)+)", screen, re.M)}


def test_the_summary_leads_with_what_the_author_can_change():
    screen = ghcprof("report", shop(), "-f", "summary").stdout
    assert list(tables(screen).items())[:9] == [
        ("Packages compiled", [("shop", 90)]),
        ("Modules compiled", [("Api", 60), ("Db", 30)]),
        ("Phases", [("Renamer/typechecker", 40), ("Splice mkPersist", 20), ("CodeGen", 10),
                    ("Plugin natnormalise", 10), ("Simplifier", 10)]),
        ("Declarations", [("Api.server", 50), ("$(mkPersist) (Db)", 20), ("Db.rows", 10)]),
        ("Lines compiled", [("src/Api.hs:5", 50), ("src/Db.hs:9", 20), ("src/Db.hs:20", 10)]),
        ("Type families", [("Nub", 40)]),
        ("Splices", [("mkPersist at src/Db.hs:9", 20)]),
        ("Plugins, by module", [("natnormalise in Db", 10)]),
        ("Plugins, by line", [("natnormalise at src/Db.hs:20", 10)])]
    assert "kept 1.0 cores busy for 900.0 ms, one module at a time" in screen
    assert report_json("shop.data")["build"]["families"] == [{"name": "Nub", "total": 400_000_000}]


def test_a_little_compiling_does_not_lead():
    build("app.data", Samples("main", 950), work(50, "Api", "Parser"))
    assert "Modules compiled" not in ghcprof("report", "app.data", "-f", "summary").stdout
    assert "build" not in report_json("app.data", "--process", "app")


def test_compiling_does_not_hide_the_program_that_took_longer():
    build("app.data", Samples("main/Main.search", 700), work(300, "Api", "Parser"))
    screen = ghcprof("report", "app.data").stdout
    assert "Main.search" in screen and "Compiling   30.0% of the time" in screen and "Modules compiled" not in screen
    assert tables(ghcprof("report", "app.data", "--limit", 10).stdout)["Modules compiled"] == [("Api", 30)]


def test_modules_that_ran_alone():
    side_by_side = [work(1, "AB"[i % 2], "Simplifier") for i in range(200)]
    screen = ghcprof("report", build("j2.data", *side_by_side, work(600, "Last", "CodeGen")), "-f", "summary").stdout
    assert tables(screen)["Modules that ran alone, as a share of that time"] == [("Last", 75)]


def test_stacks_can_start_at_modules_and_phases():
    stacks = Stacks.of(shop(), "--split", "phase,compiled-module")
    assert stacks["ghc", "compiled-module:Api", "phase:CodeGen", "GHC.Driver.Main.hscSimplify"] == 100
    assert stacks["ghc", "compiled-module:[unknown]", "phase:[unknown]", "main"] == 100
    assert Stacks.of(build("app.data", Samples("main", 5)), "--by", "family") == {("app", "[unknown]"): 5}


def test_a_change_to_a_build():
    screen = ghcprof("diff", shop("before.data"), shop("after.data", family=2400), "--by", "compiled-module").stdout
    assert re.search(r"600\.0 ms.*2\.60 s.*Api", screen), screen


def test_a_file_is_listed_with_what_each_line_cost():
    Path("src").mkdir()
    Path("src/Api.hs").write_text("".join(f"line{number} = ()\n" for number in range(1, 20)))
    listing = ghcprof("annotate", "Api.hs", "-i", shop(), "--source-dir", ".").stdout
    assert "Compiling Api: 60.0% of all" in listing
    assert len(re.findall(r"66\.7% +16\.7% +5  line5 = \(\)", listing)) == 2
    assert re.search(r"^ {8} +16\.7% +\(work on the whole module", listing, re.M)
    assert "line7" in listing and "line8" not in listing
    assert "not seen compiling a line of pi.hs" in ghcprof("annotate", "pi.hs", "-i", "shop.data", status=1).stderr


def test_what_is_inferred_is_counted_and_marked():
    path = build("guess.data", work(100, "Api", "Simplifier", declaration="Api.server", compiled_line="Api.hs:5"),
                 work(300, "Api", "CodeGen", declaration="~Api.server", compiled_line="~Api.hs:5"))
    assert tables(ghcprof("report", path, "-f", "summary").stdout)["Declarations"] == [
        ("Api.server  (75.0% inferred)", 100)]
    assert report_json(path)["build"]["lines"] == [{"name": "Api.hs:5", "total": 400_000_000, "inferred": 300_000_000}]
    assert Stacks.of(path, "--by", "declaration") == {("ghc", "Api.server"): 100, ("ghc", "~Api.server"): 300}
    listing = ghcprof("annotate", "Api.hs", "-i", path).stdout
    assert "75.0% of the total is inferred" in listing and re.search(r"100\.0% +5 ", listing)


def test_a_file_must_be_one():
    build("two.data", work(5, "Lib", "Parser", compiled_line="a/Lib.hs:1"),
          work(5, "Lib", "Parser", compiled_line="b/Lib.hs:1"))
    assert "b/Lib.hs" in ghcprof("annotate", "Lib.hs", "-i", "two.data", status=1).stderr
    assert "50.0% of all" in ghcprof("annotate", "b/Lib.hs", "-i", "two.data").stdout


def test_the_page_has_the_same_rows():
    ghcprof("report", shop(), "-o", "shop.html")
    titles = [facet["title"] for facet in page_header("shop.html")["facets"] if facet["build"]]
    on_page = {(title, name) for title in titles for name in page_facets("shop.html")[title]}
    printed = tables(ghcprof("report", "shop.data", "-f", "summary").stdout)
    assert on_page == {(title, name) for title in titles for name, _ in printed[title]}


def test_the_compilers_own_code_is_shown_only_on_request():
    assert "Whose time" not in ghcprof("report", shop(), "--limit", 10).stdout
    assert "Top functions" not in ghcprof("report", "shop.data").stdout
    assert "Whose time" in ghcprof("report", "shop.data", "--own", "ghc").stdout
