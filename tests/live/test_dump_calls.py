"""`dump` leaves no trace on the system calls that a program's C code is waiting in."""
import contextlib
import json
import os
import select
from pathlib import Path

import pytest

from support import compilers
from support.product import ghcprof
from support.recording import has_run, started, wait_for_runtime

HOUR = 3600000
# By their numbers: read, sendto, recvfrom, rt_sigtimedwait and epoll_wait.
WAITS = {"0", "44", "45", "128", "232"}
KINDS = ["recv", "read", "epoll", "signal", "send", "waitall"]
ONE_COMPILER = [pytest.param(ghc, id=str(ghc), marks=() if ghc == compilers.GHC_9_0 else pytest.mark.full)
                for ghc in compilers.ALL]


def dump(pid):
    return json.loads(ghcprof("dump", "-p", pid, "-f", "json").stdout)


def switches(pid, tid):
    return [line for line in Path(f"/proc/{pid}/task/{tid}/status").read_text().splitlines() if "ctxt" in line]


def printed(process):
    return os.read(process.stdout.fileno(), 4096).decode() if select.select([process.stdout], [], [], 0)[0] else ""


def callers(found):
    """The OS thread, the frames, and whether they are complete, of each thread that waits in calls.c."""
    groups = [(thread["os_thread"], found["groups"][thread["group"]]) for thread in found["threads"]]
    stacks = [(tid, tuple(frame["name"] for frame in group["stack"]), group["complete"]) for tid, group in groups]
    return [stack for stack in stacks if "wait_in_call" in stack[1]]


@contextlib.contextmanager
def calling(ghc, way, mode, calls, prefix=()):
    program = ghc.program(["Calls.hs", "calls.c"], "-g", *way)
    # Without threads, some runtimes keep time with a signal, which would interrupt the calls itself.
    with started([*prefix, *ghc.command(program, mode, *calls, "+RTS", "-V0")]) as process:
        pid = process.pid
        while prefix and pid == process.pid:
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text() or pid)
        wait_for_runtime(pid)
        waiting = set()
        for _ in range(500):
            assert not printed(process)
            waiting |= {tid for tid, _, _ in callers(dump(pid))
                        if Path(f"/proc/{pid}/task/{tid}/syscall").read_text().split()[0] in WAITS}
            if len(waiting) == len(calls):
                break
        assert len(waiting) == len(calls)
        yield process, pid, waiting


@pytest.mark.parametrize("compiler", ONE_COMPILER)
@pytest.mark.parametrize("prefix", [(), ("unshare", "--pid", "--fork", "--kill-child")], ids=["host", "namespace"])
def test_a_call_with_a_timeout_or_half_done_is_never_woken(compiler, prefix):
    calls = [f"{kind}:{HOUR}" for kind in KINDS] + ["send:-1", "waitall:-1"]
    with calling(compiler, ["-threaded"], "safe", calls, prefix) as (process, pid, waiting):
        before = [switches(pid, tid) for tid in waiting]
        for _ in range(10):
            found = callers(dump(pid))
            assert sorted(tid for tid, _, _ in found) == sorted(waiting)
            assert all(complete and has_run(stack, "wait_in_call", "Main.waitIn") and "Main.caller" in stack
                       for _, stack, complete in found), found
        # A thread that has not run has not started its timeout again.
        assert [switches(pid, tid) for tid in waiting] == before and not printed(process)


@pytest.mark.parametrize("calls", [
    pytest.param([f"{kind}:-1" for kind in KINDS[:4]], id="endless"),
    pytest.param([f"{kind}:1" for kind in KINDS[:4]], id="brief"),
    pytest.param([f"epoll:{1 + number}" for number in range(60)], id="many", marks=pytest.mark.full)])
def test_a_call_that_is_stopped_is_restarted(calls):
    with calling(compilers.GHC_9_0, ["-threaded"], "safe", calls) as (process, pid, _):
        for _ in range(20):
            whole = [group for group in dump(pid)["groups"]
                     if group["complete"] and any(frame["name"] == "Main.caller" for frame in group["stack"])]
            assert sum(len(group["threads"]) for group in whole) == len(calls)
        assert not printed(process)


@pytest.mark.parametrize("mode, call, must_be_whole", [
    ("safe", f"recv:{HOUR}", True), ("unsafe", "epoll:-1", True), ("unsafe", f"recv:{HOUR}", False)])
def test_the_only_thread_of_a_plain_runtime(mode, call, must_be_whole):
    """Where no C frame has saved Sp, an unsafe call's stack is cut short, and says so."""
    with calling(compilers.GHC_9_0, [], mode, [call]) as (process, pid, _):
        for _ in range(5):
            (tid, stack, complete), = callers(dump(pid))
            assert tid == pid and has_run(stack, "wait_in_call", "Main.waitIn")
            assert "Main.caller" in stack if complete else stack[-1] == "[incomplete]" and not must_be_whole
        assert not printed(process)
