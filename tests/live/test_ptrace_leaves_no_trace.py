"""Under the ptrace sampler a target behaves as without it, whatever becomes of ghcprof."""
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import compilers, service
from support.product import GHCPROF, USER, WITHOUT_ROOT, Stacks, ghcprof, report_json, run
from support.recording import DENSE, launch, started, wait_for_runtime, wait_until

pytestmark = pytest.mark.usefixtures("without_root")
GHC = compilers.GHC_9_0  # what it builds runs outside its root too
FASTEST = ("-F", 50000)


def undisturbed():
    return GHC.program(["Undisturbed.hs", "undisturbed.c"], "-g", "-threaded")


def thread_files(pid, name):
    for path in Path(f"/proc/{pid}/task").glob(f"*/{name}"):
        with contextlib.suppress(OSError):
            yield path.read_text()


def states(pid):
    return {text.rsplit(")", 1)[1].split()[0] for text in thread_files(pid, "stat")}


def is_traced(pid):
    return any("\nTracerPid:\t0\n" not in text for text in thread_files(pid, "status"))


def assert_undisturbed(process):
    counts = json.loads(process.communicate()[0])
    assert counts["calls"] > 200 and counts["signals"] > 2000, counts
    assert counts["failed_calls"] == counts["lost_signals"] == counts["wrong_sums"] == 0, counts


@contextlib.contextmanager
def target(*arguments):
    with started([undisturbed(), *arguments], stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process
        assert_undisturbed(process)
        assert process.returncode == 0


@contextlib.contextmanager
def sampling(pid, *flags, **options):
    """ghcprof, once it is taking samples."""
    with started([GHCPROF, "record", "-o", "r.data", *flags, "-p", pid], stderr=subprocess.PIPE, **options) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1)
        yield process


def finish(profiler):
    profiler.send_signal(signal.SIGINT)
    screen = profiler.communicate()[1]
    assert profiler.returncode == 0, screen
    return " ".join(screen.split())


def test_no_call_fails_and_no_signal_is_lost():
    # A thread that runs for only microseconds between its calls may never be found running, and so never be stopped.
    with target(400000) as process:
        ghcprof("record", "-o", "r.data", *FASTEST, "-d", 3, "-p", process.pid)
    stacks = Stacks.of("r.data")
    assert stacks.under("recv") and stacks.under("epoll_wait") and stacks.under("Main.triangle")


@pytest.mark.parametrize("kills", [15, pytest.param(100, marks=pytest.mark.full)])
def test_the_target_goes_on_when_ghcprof_is_killed(kills):
    pauses = random.Random(20)
    with target() as process:
        for _ in range(kills):
            with sampling(process.pid):
                time.sleep(pauses.uniform(0, 0.1))
            assert not is_traced(process.pid) and not states(process.pid) & set("tTZ")


def test_a_command_goes_on_when_ghcprof_is_killed():
    with started([GHCPROF, "record", *DENSE, "--", undisturbed()], stdin=subprocess.PIPE) as profiler:
        profiler.stdout.readline()
        time.sleep(1)
        profiler.kill()
        time.sleep(0.2)
        assert_undisturbed(profiler)


def test_ctrl_z_stops_ghcprof_alone():
    with started([GHC.shares("-g"), "spin", 1000]) as process:
        wait_for_runtime(process.pid)
        # A group whose leader is this test's child is not orphaned, so the signal stops it.
        with sampling(process.pid, *FASTEST, process_group=0) as profiler:
            for _ in range(20):
                time.sleep(0.02)
                profiler.send_signal(signal.SIGTSTP)
                wait_until(lambda: states(profiler.pid) == {"T"})
                assert not is_traced(process.pid)
                profiler.send_signal(signal.SIGCONT)
            finish(profiler)
    assert report_json("r.data")["samples"] > 100


def test_job_control_of_the_target():
    with started([GHC.shares("-g", "-threaded"), "threads", 1000, "+RTS", "-N2"]) as process:
        wait_for_runtime(process.pid)
        with sampling(process.pid, *FASTEST) as profiler:
            for _ in range(30):
                time.sleep(0.01)
                process.send_signal(signal.SIGSTOP)
                assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == signal.SIGSTOP
                wait_until(lambda: states(process.pid) == {"T"})
                time.sleep(0.01)
                assert states(process.pid) == {"T"}
                process.send_signal(signal.SIGCONT)
                assert os.waitid(os.P_PID, process.pid, os.WCONTINUED).si_code == os.CLD_CONTINUED
            process.terminate()
            assert process.wait() == -signal.SIGTERM and profiler.wait() == 0


def test_exit_statuses_reach_ghcprof_and_other_parents():
    script = 'for i in $(seq 100); do sh -c "exit $i"; [ $? = $i ] || exit 1; ' \
        'sh -c "kill -KILL \\$\\$"; [ $? = 137 ] || exit 2; done 2>/dev/null; '
    launch(["sh", "-c", script + "exit 7"], *FASTEST, status=7)
    launch(["sh", "-c", "kill -TERM $$"], *FASTEST, status=128 + signal.SIGTERM)


def test_a_thread_may_exec_while_others_are_held():
    run(["cc", "-O2", "-pthread", compilers.WORKLOADS / "execs.c", "-o", "execs"])
    assert launch(["./execs", 100], *FASTEST, status=42, timeout=120).stacks().under("spin")


def test_an_orphan_is_waited_for():
    script = '(sleep 0.1 & echo $! >pid); while kill -0 "$(cat pid)" 2>/dev/null; do sleep 0.05; done'
    launch(["sh", "-c", script], timeout=60)


def setuid_copy(program, folder):
    copy = Path(shutil.copy(program, folder))
    os.chown(copy, USER + 1, USER)
    copy.chmod(0o4750)
    return copy


def record_without_changing_owners(*arguments):
    os.chown(".", USER, USER)
    return run([*WITHOUT_ROOT, GHCPROF, "record", "-o", "r.data", *arguments])


def test_a_setuid_child_keeps_its_rights():
    script = f"for i in $(seq 300); do env {setuid_copy('/usr/bin/id', '.').absolute()} -u; done"
    result = record_without_changing_owners(*FASTEST, "--", "sh", "-c", script)
    assert result.stdout.split() == [str(USER + 1)] * 300


def test_a_setuid_child_is_said_not_to_be_sampled():
    result = record_without_changing_owners("--", setuid_copy(GHC.shares("-g"), ".").absolute(), "shares", 0.4)
    assert "shares was not sampled, as you may not trace it" in " ".join(result.stderr.split())
    summary = report_json("r.data")
    assert summary["lost"] / 199 == pytest.approx(summary["kernel_cpu_seconds"], rel=0.2)


def let_work(pid, cpu_seconds):
    def used():
        return sum(int(text.split()[0]) for text in thread_files(pid, "schedstat")) / 1e9
    until = used() + cpu_seconds
    wait_until(lambda: used() >= until)


def works_under_a_debugger(pid):
    with started(["strace", "-o", os.devnull, "-p", pid], stderr=subprocess.PIPE) as debugger:
        attached = "attached" in debugger.stderr.readline()
        let_work(pid, 0.5 * attached)
        debugger.terminate()
        debugger.wait()
    return attached


def test_a_debugger_and_dump_may_attach_meanwhile():
    with started([GHC.shares("-g"), "spin", 1000]) as process:
        wait_for_runtime(process.pid)
        with sampling(process.pid) as profiler:
            for _ in range(10):
                assert "Main." in ghcprof("dump", "-p", process.pid).stdout
            # It fails if it comes during a sample, and a person would try again.
            wait_until(lambda: works_under_a_debugger(process.pid))
            let_work(process.pid, 0.3)
            assert "shares was not sampled while a debugger traced it" in finish(profiler)
    summary = report_json("r.data")
    assert summary["lost"] > 20 and Stacks.of("r.data", "--since", f"+{summary['duration_seconds'] - 0.3:.3f}s")


def test_idle_threads_are_never_woken():
    def switches():
        return [re.findall(r"ctxt_switches:\t(\d+)", text) for text in thread_files(process.pid, "status")]
    with started([GHC.program(["Interrupted.hs", "interrupted.c"], "-g"), 1000, 1000]) as process:
        wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/task")) > 1000)
        time.sleep(0.6)
        before = switches()
        ghcprof("record", "-o", "r.data", "-d", 1, "-p", process.pid)
        assert sum(old == new for old, new in zip(before, switches())) >= 1000
    assert Stacks.of("r.data").share("Main.nested") > 0.5


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("ghc", [pytest.param(ghc, marks=() if ghc is compilers.GHC_9_10 else pytest.mark.full)
                                 for ghc in compilers.ALL], ids=str)
def test_a_web_server_under_load_answers_every_request(ghc):
    """A client whose request fails ends with an exception, which pytest makes this test's."""
    command = ghc.command(service.build(ghc) / "shop", "+RTS", "-N2")
    with service.loaded(command, ["/product/42", "/metrics"], 10, clients=4) as process:
        before = len(process.answers)
        ghcprof("record", "-o", "r.data", *DENSE, "-d", 3, "-p", process.pid)
        assert len(process.answers) > before + 100
    assert set(process.answers) == {200}
    assert report_json("r.data")["complete"] >= 0.99
