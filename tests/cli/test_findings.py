"""The rules for findings and the summary's length, on recordings whose every figure is known."""
import random

import pytest

from support.built_recording import Process, Samples, build
from support.product import Stacks, ghcprof, report_json

OWN = ("--own", "main")
EVAL = "main/Main.main;main/Interp.eval"
OVERHEAD = [Samples(EVAL, 200), Samples(f"{EVAL};base/GHC.Float.timesDouble", 700)]


def findings(*groups, flags=()):
    return report_json(build("r.data", *groups), *OWN, *flags)["findings"]


def kinds(*groups, flags=()):
    return [finding["kind"] for finding in findings(*groups, flags=flags)]


def wall(stack, count, role, thread):
    return Samples(stack, count, event="wall", thread=thread, tags=(("role", role),) if role else ())


@pytest.mark.parametrize("lookup, name", [("base/GHC.Num.*", "Num"), ("ghc-internal/GHC.Internal.Base.>>=", "Monad"),
                                          ("base/GHC.Float.fromInteger{instance Num Double}", "Num")])
def test_the_function_and_the_class_are_named(lookup, name):
    [found] = findings(*OVERHEAD, Samples(f"{EVAL};{lookup}", 20), Samples("main/Main.main", 80))
    assert (found["kind"], found["function"], found["share"]) == ("unspecialised", "Interp.eval", pytest.approx(0.92))
    assert f"Interp.eval looks up the methods of {name} " in found["text"]


@pytest.mark.parametrize("others", [
    [],
    [Samples(f"{EVAL};base/GHC.List.elem;ghc-prim/GHC.Classes.==", 20)],
    [Samples(f"{EVAL};base/GHC.Num.*", 20), Samples(f"{EVAL};parsec/Text.Parsec.Prim.many", 250)],
    [Samples(f"{EVAL};base/GHC.Num.*", 20), Samples(EVAL, 3000)],
    [Samples(f"{EVAL};base/GHC.Num.*", 20), Samples("main/Main.main;main/Main.other", 4000)],
], ids=["no lookups", "a library's lookups", "mostly a library", "little overhead", "a small part"])
def test_what_specialising_would_not_mend(others):
    assert kinds(*OVERHEAD, *others) == []


@pytest.mark.parametrize("gc, rest, flags, expected", [
    (600, 400, (), ["gc_bound"]), (450, 550, (), []), (90, 10, (), []), (600, 400, ("--focus", "[gc]"), []),
    (600, 400, ("--since", "+0.5s"), [])])
def test_the_collector_must_dominate_enough_of_a_whole_process(gc, rest, flags, expected):
    assert kinds(Samples("[gc];evacuate", gc, activity="gc"), Samples(EVAL, rest), flags=flags) == expected


def test_a_small_process_has_no_finding_until_it_is_chosen():
    groups = [Samples("[gc]", 500, Process("small", 7), activity="gc"), Samples(EVAL, 3000)]
    assert kinds(*groups) == [] and kinds(*groups, flags=("--pid", 7)) == ["gc_bound"]


@pytest.mark.parametrize("linking, start", [(10, "60% of"), (2000, "app (pid 100): 60% of")])
def test_a_share_of_one_process_among_others_names_that_process(linking, start):
    [found] = findings(Samples("[gc]", 600, activity="gc"), Samples(EVAL, 400),
                       Samples("main", linking, Process("ld", 7, haskell=False)))
    assert found["text"].startswith(start)
    assert "Program     app (pid 100) and 1 more process" in ghcprof("report", "r.data").stdout


def test_compiled_code_under_ghci_is_not_interpreted():
    assert kinds(Samples("[bytecode]", 600), Samples("[gc]", 900, activity="gc")) == ["interpreted"]
    assert kinds(Samples(f"[bytecode];{EVAL}", 600)) == []


@pytest.mark.parametrize("guessed, name", [(200, "~Interp.eval"), (100, "Interp.eval")])
def test_an_owner_that_is_mostly_a_guess_is_marked(guessed, name):
    build("r.data", wall("main/~Interp.eval", guessed, "runs again", 1), wall(EVAL, 300 - guessed, "runs again", 1))
    screen = ghcprof("report", "r.data", *OWN).stdout
    assert f"in {name}." in screen and f"in {name} (100%)" in screen and f"%  {name} " in screen
    assert f"  {name} " in ghcprof("report", "r.data", *OWN, "-f", "top", "--by", "owner").stdout


def test_transactions_that_run_again():
    groups = [wall(f"[atomically];{EVAL}", 300, "runs again", 1), wall(EVAL, 700, "", 2)]
    [found] = findings(*groups)
    assert (found["kind"], found["share"], found["function"]) == ("contention", pytest.approx(0.3), "Interp.eval")
    assert report_json("r.data", *OWN)["waiting"]["ran_again"] == \
        {"seconds": 0.3, "owners": [{"name": "Interp.eval", "seconds": 0.3}]}


@pytest.mark.parametrize("flags, total", [((), 100), (("--idle-managers",), 400), (("--thread", 2), 300)])
def test_idle_managers_are_left_out_unless_they_are_asked_for(flags, total):
    build("r.data", wall(EVAL, 100, "", 1), wall("[foreign call]", 300, "idle manager", 2))
    assert Stacks.of("r.data", *flags).total() == total


@pytest.mark.parametrize("seed", range(5))
def test_the_summary_is_one_screen_unless_it_has_a_limit(seed):
    rng = random.Random(seed)
    groups = [Samples(f"main/Main.f{rng.randrange(30)};lib{rng.randrange(20)}/Lib.g{rng.randrange(30)}",
                      rng.randrange(1, 50), thread=rng.randrange(1, 30)) for _ in range(100)]
    build("r.data", *groups, Samples("[gc]", 6000, activity="gc"))
    brief = ghcprof("report", "r.data", *OWN).stdout
    assert brief.startswith("Finding") and len(brief.splitlines()) <= 35 and max(map(len, brief.splitlines())) <= 100
    whole = ghcprof("report", "r.data", *OWN, "--limit", 10).stdout
    assert all(title in whole and title not in brief for title in ("Your code", "Packages and", "Haskell threads"))


def test_tables_lose_rows_until_the_summary_fits_one_screen():
    groups = [Samples(f"main/Main.f{i};base/Lib.g{i}", 400 - i, Process(f"app{i}", i + 1), label="abcdef"[i])
              for i in range(6)]
    screen = ghcprof("report", build("r.data", *groups, Samples("[gc]", 3000, activity="gc")), *OWN).stdout
    assert all(words in screen for words in ("Finding", "Main.f1", "Lib.g1", "Processes", "Haskell threads"))
    assert len(screen.splitlines()) <= 42, screen


@pytest.mark.parametrize("other, shown",
                         [("search", True), ("client 10.0.0.2:80", False), ("IOManager on cap 0", False)])
def test_one_screen_has_threads_only_if_their_labels_tell_them_apart(other, shown):
    build("r.data", Samples(EVAL, 500, label="client 10.0.0.1:443"), Samples(EVAL, 500, thread=2, label=other))
    assert ("Haskell threads" in ghcprof("report", "r.data").stdout) == shown
