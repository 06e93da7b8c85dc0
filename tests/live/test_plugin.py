"""A slow plugin inside stock ghc."""
import re
import shutil
from pathlib import Path

import pytest

from support import compilers
from support.product import report_json, truth
from support.recording import DENSE, launch

BUILDS = [pytest.param(ghc, flag, id=f"{ghc}{flag}") for ghc in compilers.ALL for flag in ghc.name_flags]
SOURCE = (compilers.WORKLOADS / "SlowPlugin.hs").read_text().splitlines()


def as_package(ghc, flag, mode):
    return ghc.plugin_command(mode, flag)


def as_home_module(ghc, flag, mode):
    """ghc loads it from a temporary library, which it deletes."""
    flags = ["-v0", "-O2", flag, "-dynamic", "-package", "ghc"]

    def build(folder):
        ghc.run("ghc", "-v0", "-c", "-fPIC", "truth.c", cwd=folder)
        ghc.run("ghc", *flags, "--make", "-no-link", "SlowPlugin.hs", cwd=folder)
    sources = [compilers.WORKLOADS / name for name in ("SlowPlugin.hs", "truth.c")]
    shutil.copytree(compilers.cached((ghc.series, flags), sources, build), ".", dirs_exist_ok=True)
    target = ghc.run(compilers.WORKLOADS / "gen-inputs.sh", "haskell", 200).stdout
    Path("Target.hs").write_text(
        f"{{-# OPTIONS_GHC -fplugin=SlowPlugin -fplugin-opt=SlowPlugin:{mode} -O0 #-}}\n{target}")
    return ghc.command("ghc", *flags, "--make", "-no-link", "Target.hs", "truth.o")


@pytest.mark.pairwise
@pytest.mark.parametrize("target", [(), pytest.param(("-a",), marks=pytest.mark.alone)],
                         ids=["launched", "everything"])
@pytest.mark.parametrize("mode", ["own", "api"])
@pytest.mark.parametrize("form", [as_package, as_home_module])
@pytest.mark.parametrize("compiler, flag", BUILDS)
def test_the_slow_pass_shows_under_ghc(compiler, flag, form, mode, target):
    recording = launch(["sh", "-c", 'echo pid $$; exec "$@"', "sh", *form(compiler, flag, mode)], *DENSE, *target)
    only_ghc = ("--pid", re.search(r"pid (\d+)", recording.output)[1], "--process", "ghc*")
    expected = truth(recording.output)["slowPass"]
    stacks, summary = recording.stacks(*only_ghc), report_json(recording.path, *only_ghc, "--limit", 0)

    share = stacks.share("SlowPlugin.slowPass")
    with recording.against_the_clock():
        assert share - 0.03 <= expected <= share + (1 - summary["split"]["haskell"]) + 0.03
    recording.assert_close({"slowPass": recording.stacks(*only_ghc, "--gc", "caller").share("SlowPlugin.slowPass")},
                           {"slowPass": expected})
    assert summary["haskell_complete"] >= 0.995 and summary["complete"] >= 0.99, summary["walk_ends"]

    def called_by_ghc(stack):
        callers = stack[:next(i for i, frame in enumerate(stack) if frame.startswith("SlowPlugin."))]
        return any(frame.startswith("GHC.Core.Opt.Pipeline.") for frame in callers)
    slow = stacks.under("SlowPlugin.slowPass")
    assert slow.where(called_by_ghc).total() >= 0.99 * slow.total()
    row = next(row for row in summary["functions"] if row["name"].startswith("SlowPlugin.slowPass"))
    first = next(number for number, line in enumerate(SOURCE, 1) if line.startswith("slowPass ::"))
    assert row["file"].endswith("SlowPlugin.hs") and first <= row["line"] <= first + 4
