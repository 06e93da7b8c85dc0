"""`dump` and `record -e wall`, on threads that wait in known ways."""
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, Stacks, ghcprof, run, truth
from support.recording import attach, has_run, launch, started, wait_for_runtime

WAYS = [pytest.param(way, strip, id=name + ("-stripped" if strip else ""))
        for name, way in (("plain", ()), ("threaded", ("-threaded",))) for strip in (False, True)]
BURSTS = """
import random, time
random.seed(1)
while True:
    end = time.monotonic() + random.uniform(0, 0.08)
    while time.monotonic() < end:
        pass
    time.sleep(random.uniform(0.01, 0.05))
"""


def program(ghc, way=("-threaded",), strip=False):
    return ghc.program(["Waiting.hs"], ghc.name_flags[-1], *way, strip=strip)


@contextlib.contextmanager
def waiting(command, **options):
    """Gives the process and {id: (state, function)}, and afterwards checks the program's own result."""
    with started(command, stdin=subprocess.PIPE, **options) as process:
        lines = map(str.split, iter(process.stdout.readline, "ready\n"))
        threads = {int(number): (state, function) for _, number, state, function in lines}
        while dump(process.pid)["groups"][0]["threads"][0] == next(reversed(threads)):
            continue
        yield process, threads
        process.stdin.close()
        assert process.stdout.read() == "wrong answers 0\n" and process.wait() == 0


def dump(pid, *flags):
    return json.loads(ghcprof("dump", "-p", pid, "-f", "json", *flags).stdout)


def names(found, thread):
    return [frame["name"] for frame in found["groups"][thread["group"]]["stack"]]


def assert_lists(found, expected, managers, named, labelled):
    """The threaded runtime has a timer manager, and an I/O manager for each capability."""
    threads = {thread["id"]: thread for thread in found["threads"]}
    others = [thread for number, thread in threads.items() if number not in expected]
    assert len(found["threads"]) == len(expected) + managers, others
    assert all(thread["state"] in ("foreign_call", "running", "runnable") for thread in others)
    assert all(group["complete"] for group in found["groups"]), found["groups"]
    for number, (state, function) in expected.items():
        thread = threads[number]
        assert thread["state"] in (("running", "runnable") if state == "running" else (state,)), (thread, function)
        assert not named or any(name.startswith("Main." + function) for name in names(found, thread)), \
            (function, names(found, thread))
        assert thread["label"] == (function if labelled else None)


@pytest.mark.one_case
@pytest.mark.parametrize("way, strip", WAYS)
def test_every_thread_is_listed_200_times(ghc, way, strip):
    with waiting(ghc.command(program(ghc, way, strip), "states")) as (process, expected):
        for _ in range(200):
            assert_lists(dump(process.pid), expected, 2 * len(way), not strip, ghc.has_ipe)


@pytest.mark.each_value
@pytest.mark.parametrize("way, rts, managers", [
    ("-threaded", "-N2", 3), ("-threaded", "-xn", 2), ("-threaded", "-G3", 2), ("-threaded", "-G1", 2),
    ("-threaded", "-c", 2), ("-dynamic", "-A64k", 0), ("-prof", "-A1m", 0), ("-debug", "-A1m", 0)])
def test_other_runtimes_and_collectors(ghc, way, rts, managers):
    with waiting(ghc.command(program(ghc, (way,)), "states", "+RTS", rts)) as (process, expected):
        # Few dumps fall inside a concurrent mark.
        for _ in range(200 if rts == "-xn" else 20):
            assert_lists(dump(process.pid), expected, managers, True, ghc.has_ipe)


@pytest.mark.each_value
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_groups_objects_and_text(ghc, way):
    with waiting(ghc.command(program(ghc, way), "states")) as (process, expected):
        found, text = dump(process.pid), ghcprof("dump", "-p", process.pid).stdout

    def ids(state, function):
        return [number for number, what in expected.items() if what == (state, function)]
    on_mvar, on_thunk = ids("mvar", "onMVar"), ids("black_hole", "onThunk")
    shared = sorted((group["kind"], group["threads"]) for group in found["shared_objects"])
    assert shared == [("MVar", on_mvar[:3]), *[("TVar", ids("stm", "onSTM"))] * 2, ("thunk", on_thunk)]
    threads = {thread["id"]: thread for thread in found["threads"]}
    assert len({threads[number]["group"] for number in on_mvar[:3]}) == 1
    assert [threads[on_thunk[0]]["other_thread"]] == ids("mvar", "onThunk")
    assert threads[ids("throw_to", "onThrow")[0]]["other_thread"] == on_mvar[3]
    assert threads[ids("running", "allocator")[0]]["allocated_bytes"] > 1e6 > threads[on_mvar[0]]["allocated_bytes"]
    assert not way or has_run(tuple(names(found, threads[ids("foreign_call", "inCall")[0]])), "read", "Main.inCall")
    assert "2 threads waiting in STM" in text and f"threads {on_mvar[0]}-{on_mvar[2]}" in text and "Waiting.hs:" in text


@pytest.mark.parametrize("nursery", ["-A1m", "-A256m"], ids=["whole heap copied", "each thread read"])
def test_ten_thousand_threads(nursery):
    ghc = compilers.GHC_9_10
    with waiting(ghc.command(program(ghc), "crowd", 10000, "+RTS", nursery)) as (process, expected):
        found = dump(process.pid)
        assert_lists(found, expected, 2, True, True)
        assert len(found["groups"]) < 10 and len(found["shared_objects"][0]["threads"]) == 10000
        assert len(ghcprof("dump", "-p", process.pid).stdout.splitlines()) < 100


def test_it_needs_only_the_right_to_trace(tmp_path):
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    # Through descriptors, as that user cannot reach the files by name.
    with open(program(compilers.GHC_9_0), "rb") as target, open(GHCPROF, "rb") as tool:
        options = {"pass_fds": [target.fileno(), tool.fileno()], "cwd": "/"}
        with waiting([*nobody, f"/proc/self/fd/{target.fileno()}", "states"], **options) as (process, expected):
            command = [f"/proc/self/fd/{tool.fileno()}", "dump", "-f", "json", "-p", process.pid]
            scope = Path("/proc/sys/kernel/yama/ptrace_scope")
            if scope.exists() and int(scope.read_text()):
                assert "Yama" in run([*nobody, *command], status=1, **options).stderr
                nobody += ["--inh-caps=+sys_ptrace", "--ambient-caps=+sys_ptrace"]
            assert_lists(json.loads(run([*nobody, *command], **options).stdout), expected, 2, True, False)
            refusal = run(["setpriv", "--reuid=65533", *command], status=1, **options).stderr
            assert "may not trace" in refusal and "sudo" in refusal


def test_a_stopped_process_stays_stopped():
    with started([program(compilers.GHC_9_0), "phases", 100000]) as process:
        wait_for_runtime(process.pid)
        dump(process.pid)
        os.kill(process.pid, signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        result = ghcprof("dump", "-p", process.pid, "--timeout", 0.2, status=None)
        assert "Main.phases" in result.stdout or "kill -CONT" in result.stderr
        assert "T (stopped)" in Path(f"/proc/{process.pid}/status").read_text()


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("way, strip", WAYS)
def test_wall_clock_time_of_a_thread_that_computes_sleeps_and_waits(ghc, way, strip):
    how = attach if strip else launch
    recording = how(ghc.command(program(ghc, way, strip), "phases", 100), "-e", "cpu,wall", "--wall-frequency", 397)
    stacks = recording.stacks("-e", "wall", "--thread", recording.output.split()[1])
    # The truth is by the clock, so on a busy machine computing includes the time that the kernel gave to others.
    computing = stacks.where(lambda stack: stack[-1] == "[off CPU]" or not stack[-1].startswith("["))
    found = {"sleep": stacks.share("[wait: delay]"), "onMVar": stacks.share("[wait: MVar]"),
             "compute": computing.total() / stacks.total()}
    expected, withheld = truth(recording.output), float(re.search(r"withheld (.*)", recording.output)[1])
    # Time without a CPU has no tick, and so no stack.
    stackless = min(stacks.share("[off CPU]"), max(withheld, 0))
    by_name = {name: stacks.share("Main." + name) + stackless * (name == "compute") for name in found}
    with recording.against_the_clock():
        assert found == pytest.approx(expected, abs=0.05)
        assert strip or by_name == pytest.approx(expected, abs=0.05)
        assert stacks.share("[incomplete]") - stackless < 0.05
    assert not any(stack[-1].startswith("[wait") for stack in recording.stacks())


@pytest.mark.alone
def test_the_wait_for_a_cpu_after_waking_does_not_go_to_what_runs_next():
    ghc, cores = compilers.GHC_9_0, os.sched_getaffinity(0)
    # Only a thread that was seen asleep is known not to have run yet, and on a slow machine looks are 10 ms apart.
    command, pinned = ghc.command(program(ghc, ()), "phases", 150, 4), ["taskset", "-c", min(cores)]
    # A busy host is slow to wake an idle virtual CPU, and a look that comes late leaves its time [unsampled].
    awake = ["taskset", "-c", max(cores), "chrt", "--idle", 0, "sh", "-c", "while :; do :; done"]
    with started([*pinned, "chrt", "--fifo", 1, sys.executable, "-c", BURSTS]) as rival, started(awake):
        recording = launch([*pinned, *command], "-e", "wall", "-F", 397,
                           preexec_fn=lambda: os.sched_setaffinity(0, {max(cores)}))
        assert rival.poll() is None
    stacks, expected = recording.stacks("--thread", recording.output.split()[1]), truth(recording.output)
    with recording.against_the_clock():
        assert (stacks.share("[wait: delay]"), stacks.share("[wait: MVar]")) == \
            pytest.approx((expected["sleep"], expected["onMVar"]), abs=0.05)


@pytest.mark.one_case
def test_many_threads_are_sampled_and_weighted(ghc):
    with waiting(ghc.command(program(ghc), "crowd", 3000)) as (process, expected):
        ghcprof("record", "-e", "wall", "-d", 3, "-p", process.pid, "-o", "wall.data", "-o", "wall.html")
    summary = json.loads(ghcprof("report", "wall.data", "-f", "json").stdout)
    stacks = Stacks.of("wall.data")
    assert summary["samples"] < 40 * 3 * 49 and summary["complete"] > 0.99
    assert stacks.under("Main.onMVar").total() / 49 / 3000 == pytest.approx(summary["duration_seconds"], rel=0.15)
    busy = next(number for number, (state, _) in expected.items() if state == "running")
    assert Stacks.of("wall.data", "--thread", busy).total() / 49 == pytest.approx(summary["duration_seconds"], rel=0.3)


def test_time_in_a_collection_that_outlasts_the_recording_is_counted():
    ghc = compilers.GHC_9_0
    with started(ghc.command(program(ghc, ()), "collecting")) as process:
        assert process.stdout.readline() == "ready\n"
        ghcprof("record", "-e", "wall", "-d", 3, "-p", process.pid, "-o", "wall.data")
    summary, stacks = json.loads(ghcprof("report", "wall.data", "-f", "json").stdout), Stacks.of("wall.data")
    assert stacks.total() / 49 == pytest.approx(summary["duration_seconds"], rel=0.15)
