"""What stock ghc is compiling, against its own -ddump-timings and against declarations that were made slow."""
import re
import shlex
from pathlib import Path

import pytest

from support import builds
from support.builds import UNKNOWN, by, shares
from support.compilers import GHC_9_6, GHC_9_10
from support.page import percent
from support.product import ghcprof
from support.recording import DENSE, launch

TIMED = ("-v0", "-O", "-ddump-timings", "-ddump-to-file")


def write_modules(size=6):
    """Two independent modules, one three times the other's size."""
    for name, constructors in (("Small", size), ("Large", 3 * size)):
        fields = " | ".join(f"{name}{i} Int Bool Char" for i in range(constructors))
        Path(f"{name}.hs").write_text(f"module {name} where\ndata T = {fields}\n  deriving (Eq, Ord, Read, Show)\n")
    return "Small.hs", "Large.hs"


def assert_agrees_with_ghc(recording, *flags):
    with recording.against_the_clock():
        for errors in builds.errors_against_timings(recording.path, ".", *flags):
            assert max(map(abs, errors.values())) <= 0.03, errors


def after_another_ghc(ghc, command):
    """Modules are known only once ghcprof has read ghc's library. An earlier ghc sees to that, as in a longer build."""
    earlier = shlex.join(map(str, ghc.command("ghc", "-e", "Control.Concurrent.threadDelay 500000")))
    return ["sh", "-c", earlier + '; echo pid $$; exec "$@"', "sh", *command]


@pytest.mark.alone
@pytest.mark.pairwise
@pytest.mark.parametrize("target", [(), ("-a",)], ids=["launched", "everything"])
@pytest.mark.parametrize("mode", ["--make", "-c"])
def test_modules_and_phases_are_those_of_dump_timings(ghc, mode, target):
    # One major collection is a few points of so short a compile, and ghc does not time one between two phases.
    command = ghc.command("ghc", mode, *TIMED, *write_modules(22), "+RTS", "-O512m", "-RTS")
    recording = launch(after_another_ghc(ghc, command), *target)
    only_ghc = ("--pid", re.search(r"pid (\d+)", recording.output)[1])
    assert_agrees_with_ghc(recording, *only_ghc)
    declarations = by(recording.path, "declaration", *only_ghc)
    assert all(declarations[f"deriving {name} T (Large)"] for name in ("Ord", "Read", "Show")), declarations


@pytest.mark.full
@pytest.mark.parametrize("jobs", [1, 2])
def test_real_packages(ghc, jobs):
    recording = launch(builds.cabal_command(ghc, jobs, *builds.REAL_PACKAGES))
    modules, phases = builds.known_after_start(recording.path)
    assert modules >= 0.97 and phases >= 0.95
    assert_agrees_with_ghc(recording)
    assert by(recording.path, "compiled-package").keys() == {"split", "polyparse", UNKNOWN}


def test_threads_and_the_assembler_keep_to_their_own_modules():
    recording = launch(GHC_9_6.command("ghc", "-j2", "-v0", "-O", *write_modules(18)))
    in_ghc = shares(by(recording.path, "compiled-module", "--process", "ghc*"))
    assert in_ghc["Large"] > 1.5 * in_ghc["Small"] > 0.1
    assert by(recording.path, "phase", "--process", "*as")["systool:as"]
    assemblers = [process for process in recording.json["processes"] if process["name"] == "as" and process["samples"]]
    assert assemblers
    for process in assemblers:
        module = re.search(r"-o (\w+)\.o", process["command_line"])[1]
        assert by(recording.path, "compiled-module", "--pid", process["pid"], "--process", "as").keys() == {module}


@pytest.mark.pairwise
@pytest.mark.parametrize("culprit", builds.CULPRITS, ids=str)
def test_the_slow_declaration_comes_first(ghc, culprit):
    line = culprit.write()
    # What is inferred rests on samples from the module's first few tenths of a second.
    command = culprit.command(ghc) if culprit.in_type_checker else after_another_ghc(ghc, culprit.command(ghc))
    # Few samples are in a family's own reduction.
    recording = launch(command, *DENSE * (culprit is builds.FAMILY))
    found = recording.json["build"]
    assert found["declarations"][0]["name"] == culprit.declaration
    assert found["lines"][0]["name"] == f"Planted.hs:{line}"
    assert found["declarations"][0]["total"] > 0.4 * found["modules"][0]["total"]
    if culprit.in_type_checker:
        assert found["declarations"][0].get("inferred", 0) < 0.2 * found["declarations"][0]["total"]
    if culprit is builds.FAMILY:
        assert {row["name"] for row in found["families"][:2]} == {"Nub", "Remove"}
    if culprit is builds.SPLICE:
        assert found["splices"][0]["name"] == f"litE at Planted.hs:{line}"
    if culprit is builds.CONSTRAINT:
        assert found["plugin_lines"][0]["name"] == f"ghc-typelits-natnormalise at Planted.hs:{line}"
    listing = ghcprof("annotate", "Planted.hs", "-i", recording.path).stdout
    assert re.search(rf"Dearest lines\n.*% +{line}  {re.escape(culprit.text[:20])}", listing), listing


def test_bytes_have_tags_too():
    builds.FAMILY.write()
    recording = launch(builds.FAMILY.command(GHC_9_10), "-e", "alloc")
    assert shares(by(recording.path, "declaration", "-e", "alloc"))["Planted.slow"] > 0.5


def test_ghci_is_a_compiler_too():
    builds.FAMILY.write()
    recording = launch(GHC_9_6.command("ghci", "-v0", *builds.FAMILY.flags, "Planted.hs"))
    assert recording.json["build"]["declarations"][0]["name"] == "Planted.slow"


def test_the_tags_can_be_turned_off():
    assert "build" not in launch(GHC_9_6.command("ghc", "-v0", write_modules()[0]), "--no-build-tags").json


def test_the_page_narrows_to_a_row(open_page):
    recording = launch(GHC_9_6.command("ghc", "-v0", "-O", *write_modules()), "-o", "build.html")
    page = open_page("build.html")
    expected = 100 * shares(by(recording.path, "compiled-module"))["Large"]
    assert page.entries("#build")["Large"] == pytest.approx(expected, abs=0.11)
    page.click("#build .name", "Large")
    assert "Small" not in page.entries("#build")
    assert max(map(percent, page.texts("#build .gauge"))) == pytest.approx(expected, abs=0.11)
    page.click("#build .name", "Large")
    assert "Small" in page.entries("#build")
