"""Bytes go to the code that allocated them, and --count is exact."""
import ctypes
import os
import re
import struct
from pathlib import Path

import pytest

from support import compilers
from support.product import ROOT, ghcprof, report_json, truth
from support.recording import assert_close, attach, launch

ALLOC = ("-e", "alloc")
DENSE = ("--alloc-every", "1M", "--alloc-budget", 100)


def allocating(ghc, *flags):
    return ghc.program(["Allocating.hs"], *(flags or ["-g"]))


def assert_total(recording):
    expected = int(re.search(r"([\d,]+) bytes allocated", recording.output)[1].replace(",", ""))
    assert recording.stacks().total() == pytest.approx(expected, rel=0.01)
    assert recording.json["allocated_bytes"] == pytest.approx(expected, rel=0.01)


@pytest.mark.each_value
@pytest.mark.parametrize("nursery", [(), ("-A64m",)], ids=["default", "A64m"])
@pytest.mark.parametrize("way, capabilities", [((), ()), (("-threaded",), ("-N1",)), (("-threaded",), ("-N2",))],
                         ids=["plain", "N1", "N2"])
def test_bytes_match_the_truth(ghc, way, capabilities, nursery):
    recording = launch(ghc.command(ghc.shares("-g", *way), "alloc", 10, "+RTS", "-s", *capabilities, *nursery), *ALLOC)
    recording.assert_true_shares()
    recording.assert_complete()
    assert_total(recording)
    assert recording.json["gc"]["collections"] == sum(map(int, re.findall(r"(\d+) colls,", recording.output)))


@pytest.mark.full
def test_fast_code_keeps_its_bytes_in_a_small_nursery():
    """On a core of its own, it runs on while a watchpoint is set. 2 points are about four standard deviations."""
    ghc, cores = compilers.GHC_9_0, os.sched_getaffinity(0)
    command = ghc.command(ghc.shares("-g", "-threaded"), "alloc", 20, "+RTS", "-A1m")
    os.sched_setaffinity(0, {min(cores)})
    try:
        recording = launch(["taskset", "-c", max(cores), *command], *ALLOC)
    finally:
        os.sched_setaffinity(0, cores)
    assert recording.stacks().share("Main.allocSmall") == pytest.approx(truth(recording.output)["allocSmall"], abs=0.02)


@pytest.mark.parametrize("event, ending", [("cpu", "%"), ("wall", "%"), ("alloc", "% (of bytes)"),
                                           ("calls", "% (of calls)")])
def test_the_split_says_when_it_is_not_of_time(event, ending):
    summary = ghcprof("report", ROOT / "tests/formats/v1.data", "-e", event).stdout
    assert re.search(r"^Split .*", summary, re.MULTILINE)[0].endswith(ending)


@pytest.mark.one_case
def test_attaching_beside_cpu(ghc):
    recording = attach(ghc.command(ghc.shares("-g"), "alloc", 12), "-e", "cpu,alloc")
    recording.assert_true_shares(*ALLOC)
    assert recording.stacks().share("Main.allocNone") > 0.2


@pytest.mark.each_value
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_ticks_inside_the_probes_keep_their_stacks(ghc, way):
    command = ghc.command(allocating(ghc, "-g", *way), "periodic", 50000, "+RTS", "-A128k")
    launch(command, "-e", "cpu,alloc", "-F", 4999).assert_complete()


@pytest.mark.each_value
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_stack_chunks_go_to_the_function_that_recurses(ghc, way):
    recording = launch(ghc.command(ghc.program(["Descending.hs"], "-g", *way), 60, "+RTS", "-s"), *ALLOC, *DENSE)
    placed = recording.stacks("--by", "closure").where(lambda stack: "[unsampled]" not in stack)
    assert_close({name: placed.where(lambda stack: stack[-2:] == (name, "[stack chunk]")).total() / placed.total()
                  for name in ("Main.far", "Main.near")}, {"Main.far": 0.75, "Main.near": 0.25})
    assert placed.total() > 0.8 * recording.stacks().total()
    assert_total(recording)


def test_a_stripped_program(ghc):
    recording = launch(ghc.command(ghc.shares("-g", strip=True), "alloc", 1, "+RTS", "-s"), *ALLOC)
    recording.assert_complete()
    assert_total(recording)
    large = recording.stacks("--by", "closure").where(lambda stack: stack[-1].startswith("[large "))
    assert large.total() == pytest.approx(160 * 4 * 250000, rel=0.1)


@pytest.mark.one_case
def test_stock_ghc_through_its_script(ghc):
    recording = launch([*ghc.plugin_command("api", "-g"), "+RTS", "-s", "-RTS"], *ALLOC)
    recording.assert_complete()
    assert_total(recording)
    assert recording.stacks().share("SlowPlugin.slowPass") > 0.1


@pytest.mark.each_value
@pytest.mark.parametrize("flags", [(), ("--alloc-every", "1M")], ids=["each nursery", "dense"])
def test_probes_alone(ghc, flags):
    scale = 1 if flags else 4
    recording = launch(ghc.command(ghc.shares("-g"), "alloc", scale, "+RTS", "-s", "-A1m"), *ALLOC, "--no-watchpoints",
                       *flags)
    recording.assert_true_shares()
    assert_total(recording)


@pytest.mark.one_case
def test_a_function_that_allocates_nothing_gets_nothing(ghc, length=1):
    recording = launch(ghc.command(allocating(ghc), "alternate", 8000 * length), "-e", "cpu,alloc")
    assert recording.stacks().share("Main.idler") > 0.2
    stacks = recording.stacks(*ALLOC)
    assert stacks.share("Main.idler") < 0.01 and stacks.share("Main.maker") > 0.97


@pytest.mark.one_case
def test_a_periodic_loop_does_not_lock_in(ghc, length=5):
    """On a busy machine a few samples can stand for 2 GB, which must be a small part of the run."""
    stacks = launch(ghc.command(allocating(ghc), "periodic", 120000 * length), *ALLOC, *DENSE).stacks()
    assert (stacks.share("Main.most"), stacks.share("Main.rest")) == pytest.approx((0.75, 0.25), abs=0.05)


@pytest.mark.alone
def test_a_word_that_a_thunk_skips_gives_no_sample_on_the_next_lap():
    """The interval is longer than the nursery, and each lap moves the loop from the thunks to the functions."""
    command = compilers.GHC_9_6.command(allocating(compilers.GHC_9_6), "closures", 1200000)
    stacks = launch(command, *ALLOC, "--alloc-every", "6M", "--alloc-budget", 100).stacks()
    each_round = {"Main.countdown": 1000 * 32, "Main.suspend": 600 * 32, "Main.capture": 700 * 16}
    assert_close({name: stacks.share(name) for name in each_round},
                 {name: size / sum(each_round.values()) for name, size in each_round.items()})


def hold_every_debug_register():
    """Leaves this process, and the program that it runs next, unable to set a watchpoint on itself."""
    perf_event_open, breakpoint, write, exclude_kernel = 298, 5, 2, 0x60
    for address in range(0x10000, 0x10020, 8):
        attributes = struct.pack("II32xQ4xIQQ", breakpoint, 72, exclude_kernel, write, address, 8)
        assert ctypes.CDLL(None).syscall(perf_event_open, attributes, 0, -1, -1, 0) >= 0


def test_a_periodic_loop_does_not_lock_in_on_a_machine_without_watchpoints():
    ghc = compilers.GHC_9_0
    recording = launch(ghc.command(allocating(ghc), "periodic", 25000), *ALLOC, preexec_fn=hold_every_debug_register,
                       close_fds=False)
    stacks = recording.stacks()
    assert recording.says("no hardware watchpoints")
    assert (stacks.share("Main.most"), stacks.share("Main.rest")) == pytest.approx((0.75, 0.25), abs=0.05)


@pytest.mark.one_case
def test_functions_and_closures_agree_with_ticky(ghc, length=1):
    ghc.run(allocating(ghc, "-ticky", "-ticky-allocd", "-ticky-dyn-thunk"), "closures", 1000, "+RTS", "-rticky")
    rows = re.findall(r"^ +(\d+) +(\d+) +(\d+) +\d+ .*?(\S+)\{v.*?(?:\((\w+)[^)]*\))?(?: in \w+)?$",
                      Path("ticky").read_text(), re.M)
    total = sum(int(row[1]) for row in rows)
    by_function = {name: sum(int(row[1]) for row in rows if name in row[3]) / total
                   for name in ("countdown", "suspend", "capture")}
    # 9.6 prints Alloc'd under Entries. These closures are never entered.
    by_kind = {
        kind: sum(int(row[0]) + int(row[2]) for row in rows if row[4] == kind and row[3].startswith("sat_")) / total
        for kind in ("thk", "fun")
    }
    assert sum(by_function.values()) > 0.99 and all(by_kind.values())

    recording = launch(ghc.command(allocating(ghc, *ghc.name_flags[-1:]), "closures", 200000 * length), *ALLOC, *DENSE)
    assert_close({name: recording.stacks().share("Main." + name) for name in by_function}, by_function)
    closures = recording.stacks("--by", "closure")
    assert_close({kind: closures.where(lambda stack: word in stack[-1]).total() / closures.total()
                  for kind, word in (("thk", "(thunk"), ("fun", "(function"))}, by_kind)
    assert "Main.Node" in closures.most_common(1)[0][0][-1]


@pytest.mark.each_value
@pytest.mark.parametrize("compiler, flag", [(ghc, flag) for ghc in compilers.ALL for flag in ghc.name_flags], ids=str)
def test_count_is_exact_through_tail_calls_and_failed_heap_checks(compiler, flag):
    recording = launch(compiler.command(allocating(compiler, flag), "closures", 150, "+RTS", "-A64k"),
                       "--count", "Main.countdown", "--count", "suspend")
    calls = {stack[-1]: count for stack, count in recording.stacks("-e", "calls").items()}
    assert "calls 150000" in recording.output and calls == {"Main.countdown": 150000, "Main.suspend": 150 * 601}
    assert "150,000" in recording.screen and "slows" in recording.screen


@pytest.mark.parametrize("function, reason", [("Main.nothing", "no function of that name"), ("c_burn", "is C")])
def test_a_function_that_cannot_be_counted_is_refused(function, reason):
    result = ghcprof("record", "--count", function, "--", compilers.GHC_9_0.shares("-g"), "shares", status=125)
    assert reason in result.stderr and "truth" not in result.stdout


def test_few_samples_bring_a_warning():
    recording = launch([compilers.GHC_9_0.shares("-g"), "alloc", 0.02], *ALLOC)
    assert 0 < report_json(recording.path)["samples"] < 100 and "--alloc-every" in recording.screen


@pytest.mark.parametrize("flags, message", [
    (("-e", "bytes"), "takes cpu, alloc, wall"),
    (("--alloc-every", "1M"), "add -e alloc"),
    (("-e", "alloc", "--alloc-every", "1k"), "takes from"),
    (("--alloc-budget", 5), "add -e alloc"),
    (("-e", "alloc", "--alloc-budget", 0), "takes from 1 to 100"),
    (("-e", "alloc", "-F", 99), "--alloc-every"),
    (("--wall-frequency", 9), "add -e wall"),
])
def test_wrong_usage(flags, message):
    assert message in ghcprof("record", *flags, "--", "true", status=2).stderr
