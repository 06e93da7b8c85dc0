"""Findings on programs that have each fault and on healthy ones, and what `-e wall` says of locks and transactions."""
import json
import os
import re

import pytest

from support import compilers
from support.findings import FAULTS, HEALTHY, INTERPRETER, TWO_CORES, program
from support.product import ghcprof, report_json
from support.recording import DENSE, launch, started, wait_for_runtime, wait_until

# One of each kind, and both kinds of contention.
QUICK = {"unspecialised-integrate", "gc_bound-trees", "slow_sync-sensor", "idle_capabilities-fractal",
         "contention-prices", "contention-ledger-100", "growing_heap-counters-7", "interpreted-amicable-3000"}


def cases(items, quick=()):
    """The compilers take turns, as all programs on all of them take ten minutes. EVERY_COMPILER=1 asks for that."""
    return [pytest.param(ghc, item, id=f"{ghc}-{item}", marks=() if str(item) in quick else pytest.mark.full)
            for number, item in enumerate(items) for turn, ghc in enumerate(compilers.ALL)
            if number % len(compilers.ALL) == turn or os.environ.get("EVERY_COMPILER")]


def kinds(recording):
    return [finding["kind"] for finding in recording.json["findings"]]


@pytest.mark.alone
@pytest.mark.parametrize("ghc, fault", cases(FAULTS, QUICK))
def test_a_fault_is_found_first(ghc, fault):
    recording = fault.run.record(ghc, fault.events)
    assert kinds(recording)[:1] == [fault.kind], recording.screen
    first = recording.json["findings"][0]
    assert re.search(fault.words, f"{first['text']} {first['advice']}"), first
    assert f"{100 * first['share']:.0f}%" in first["text"] and recording.says(first["text"])
    assert len(recording.screen.splitlines()) <= 45, recording.screen


@pytest.mark.alone
@pytest.mark.parametrize("ghc, fault", cases(FAULTS))
def test_a_finding_goes_once_its_advice_is_followed(ghc, fault):
    recording = fault.mended.record(ghc, fault.events)
    assert fault.kind not in kinds(recording), recording.screen
    if fault.kind == "interpreted":
        table = ghcprof("report", recording.path, "-f", "top", "--limit", 0).stdout
        assert re.search(rf" Main\.\w+ .*{fault.run.sources[0]}:\d+", table)


@pytest.mark.alone
@pytest.mark.parametrize("ghc, run", cases(HEALTHY, {"healthy-pool", "healthy-accounts"}))
def test_a_healthy_program_has_no_finding(ghc, run):
    recording = run.record(ghc, "cpu,wall,pause")
    assert not kinds(recording), recording.screen


@pytest.mark.parametrize("ghc, run", cases([program(INTERPRETER, flags=())]))
def test_dictionaries_are_found_without_debug_data(ghc, run):
    # The finding needs three samples in lookups, and the default rate gives this run about seven.
    first = launch(run.command(ghc), *DENSE).json["findings"][0]
    assert (first["kind"], first["function"].lstrip("~")) == ("unspecialised", "Interp.exec")


@pytest.mark.one_case
@pytest.mark.parametrize("flags", [("NAMES",), pytest.param(("-optl-s",), marks=pytest.mark.full)],
                         ids=["named", "stripped"])
def test_a_lock_is_told_from_a_wait_for_a_result(ghc, flags):
    """At any time one of eight clients holds the lock and sleeps, seven wait for it, and main waits for them."""
    recording = launch(program("Prices.hs", TWO_CORES, flags).command(ghc), "-e", "wall")
    stacks = recording.stacks("--split", "role").where(lambda stack: stack[-1] != "[unsampled]")
    expected = {"[wait: lock]": 7 / 9, "[wait: MVar]": 1 / 9, "role:holds a lock": 1 / 9, "[foreign call]": 0}
    assert {frame: stacks.share(frame) for frame in expected} == pytest.approx(expected, abs=0.06)
    assert stacks.under("role:holds a lock").share("[wait: delay]") > 0.5

    # There is a timer manager, and an I/O manager for each capability.
    managers = report_json(recording.path, "--idle-managers")["total"] - recording.json["total"]
    assert managers / recording.json["total"] == pytest.approx(3 / 9, abs=0.06)


@pytest.mark.one_case
def test_those_who_queue_at_an_empty_channel_wait_for_no_lock(ghc):
    stacks = launch(program("Healthy.hs", f"pool {TWO_CORES}").command(ghc), "-e", "wall").stacks()
    assert stacks.share("[wait: MVar]") > 0.6 and stacks.share("[wait: lock]") < 0.05


@pytest.mark.one_case
def test_a_dump_names_the_holder_of_a_lock(ghc):
    def waiters_name_the_sleeper():
        threads = json.loads(ghcprof("dump", "-p", process.pid, "-f", "json").stdout)["threads"]
        sleepers = [thread["id"] for thread in threads if thread["state"] == "delay"]
        return len(sleepers) == 1 and [thread["other_thread"] for thread in threads].count(sleepers[0]) == 7
    with started(program("Prices.hs", TWO_CORES).command(ghc)) as process:
        wait_for_runtime(process.pid)
        wait_until(waiters_name_the_sleeper)
