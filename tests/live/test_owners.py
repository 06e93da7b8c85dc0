"""Whom samples are charged to. Each program's culprit is known from what removing it saves; see `make bench`."""
import json
import shutil
from pathlib import Path

import pytest

from support import compilers
from support.owners import INTERPRETER, LAZY_NUB, PLANTED, owners_of
from support.page import percent
from support.product import Stacks, ghcprof, report_json

GHC = compilers.GHC_9_10
LOGINS = PLANTED[0]
# The target is 10 points. docs/reading.md says why these get 10 to 15, and `make bench` counts them as missed.
KNOWN_MISSES = {"Main.remember": 0.2, "AccessLog.entry": 0.2, "Main.logLine": 0.2}


def test_a_library_s_monad_works_for_the_interpreter(ghc):
    INTERPRETER.record(ghc)
    assert sum(share for name, (share, _) in owners_of("r.data").items() if name.startswith("Interp.")) >= 0.8


@pytest.mark.full
def test_a_lazy_list_is_charged_to_the_function_that_built_it(ghc):
    LAZY_NUB.record(ghc)
    share, inferred = owners_of("r.data")[LAZY_NUB.culprit]
    assert share >= 0.85 and inferred > 0.8


def test_bytes_have_owners_too():
    INTERPRETER.record(GHC, "-e", "alloc")
    assert sum(share for name, (share, _) in owners_of("r.data").items() if name.startswith("Interp.")) >= 0.8


def test_without_closures_only_frames_count():
    INTERPRETER.record(GHC, "--no-closures", "--own", "Interp")
    owners = owners_of("r.data")
    assert owners["[no owner]"][0] > 0.5 and "Main.main" not in owners
    assert owners_of("r.data", "--own", "main")["Main.main"][0] > 0.5


def test_every_view_counts_an_owner_without_a_frame():
    LOGINS.record(GHC)
    culprit, only = LOGINS.culprit, ["--process", "program"]
    found = report_json("r.data", *only)
    first = found["owners"][0]
    assert first["name"] == culprit and first["inferred"] > 0.8 * found["total"]
    total = next(row for row in found["functions"] if row["name"] == culprit)
    assert total["total"] >= first["self"]

    stacks = Stacks.of("r.data", *only)
    marked = stacks.where(lambda stack: f"[for {culprit}]" in stack).total()
    assert marked > 0.8 * stacks.total() and Stacks.of("r.data", "--focus", "uniqueVisitors").total() >= marked
    assert not Stacks.of("r.data", "--raw").where(lambda stack: any("[for " in frame for frame in stack))

    summary = ghcprof("report", "r.data").stdout.splitlines()
    heading = next(i for i, line in enumerate(summary) if line.lstrip().startswith("total"))
    assert "inferred" in summary[heading] and culprit in summary[heading + 1]
    listing = ghcprof("annotate", "uniqueVisitors", "-i", "r.data").stdout
    share = max(float(word[:-1]) for line in listing.splitlines() if "nub . map user" in line
                for word in line.split() if word.endswith("%"))
    assert share > 80

    shutil.move("r.data", "slow.data")
    ghcprof("record", "-o", "fixed.data", "--", *GHC.command(LOGINS.build(GHC, "-DFIXED")))
    change = json.loads(ghcprof("diff", "slow.data", "fixed.data", "--by", "owner", "-f", "json").stdout)
    assert change["functions"][0]["name"] == culprit


def test_the_packages_of_a_cabal_project_are_own_code():
    Path("app.cabal").write_text("cabal-version: 2.2\nname: app\nversion: 0\nexecutable program\n  main-is: Main.hs\n"
                                 "  build-depends: base, series\n  default-language: Haskell2010\n")
    Path("series").mkdir()
    Path("series/series.cabal").write_text("cabal-version: 2.2\nname: series\nversion: 0\nlibrary\n"
                                           "  exposed-modules: Series\n  build-depends: base\n"
                                           "  default-language: Haskell2010\n")
    Path("cabal.project").write_text("packages: . series\nactive-repositories: :none\n")
    Path("config").touch()
    shutil.copy(compilers.WORKLOADS / "owners/forecast/Main.hs", ".")
    shutil.copy(compilers.WORKLOADS / "owners/forecast/Series.hs", "series")
    GHC.run("env", f"CABAL_DIR={Path.cwd()}", "cabal", "build", "--offline", "exe:program")
    program = next(Path.cwd().glob("dist-newstyle/**/build/program/program"))
    ghcprof("record", "-o", "r.data", "--", *GHC.command(program))
    assert next(iter(owners_of("r.data"))).startswith("Series.")


def test_top_leads_with_the_owner():
    command = GHC.command(LOGINS.build(GHC))
    lines = ghcprof("top", "--plain", "--by", "owner", "--", *command).stdout.splitlines()
    assert any(line.startswith(f"Owners: {LOGINS.culprit} ") and "inferred" in line for line in lines)
    assert any(LOGINS.culprit in below for line, below in zip(lines, lines[1:]) if "INFERRED" in line)


def test_the_page_leads_with_the_owner(open_page):
    LOGINS.record(GHC)
    ghcprof("report", "r.data", "-o", "r.html")
    found = report_json("r.data")
    share = 100 * found["owners"][0]["self"] / found["total"]
    page = open_page("r.html")
    assert page.texts(".owner .name")[0] == LOGINS.culprit and "inferred" in page.texts(".owner .quiet")[0]
    assert percent(page.texts(".owner .gauge")[0]) == pytest.approx(share, abs=0.1)
    page.click(".owner")
    assert page.text("#focus-name") == LOGINS.culprit and percent(page.text("#focus-share")) >= share - 0.1


@pytest.mark.full
def test_planted_culprits_come_first_and_no_innocent_is_blamed_by_inference(ghc):
    first = []
    for program in PLANTED:
        program.record(ghc)
        owners = owners_of("r.data")
        first += [program] if next(iter(owners)) == program.culprit else []
        assert all(inferred <= KNOWN_MISSES.get(name, 0.1)
                   for name, (_, inferred) in owners.items() if name != program.culprit), owners
    assert len(first) >= 10, first
