"""Targets that are easily missed: without a main thread, in the background, overwritten, or behind lost changes."""
import contextlib
import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from support import compilers
from support.daemon import daemon, own_program, stored_samples
from support.product import Stacks, ghcprof, run
from support.recording import DENSE, Recording, launch, started, wait_until

GHC = compilers.GHC_9_0  # what it builds runs outside its root too


def without_main_thread():
    return GHC.program(["Shares.hs", "burn.c", "main_thread_exits.c"], "-g", "-optl-Wl,--wrap=main", "-threaded")


def idle_program():
    return GHC.program(["Idle.hs"])


def is_zombie(pid):
    return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()


@contextlib.contextmanager
def running_without_main_thread(program, *arguments):
    with started([program, *arguments]) as process:
        wait_until(lambda: is_zombie(process.pid))
        yield process


def test_a_process_without_its_main_thread_is_recorded():
    with running_without_main_thread(without_main_thread(), "shares", 1) as process:
        ghcprof("record", "-o", "r.data", *DENSE, "-e", "cpu,wall", "-p", process.pid)
        recording = Recording(Path("r.data"), process.stdout.read(), "")
    recording.assert_true_shares()
    recording.assert_complete()
    assert recording.json["processes"][0]["command_line"].endswith("shares 1")
    assert recording.stacks("-e", "wall").under("Main.callerA").total() > 0


def test_a_process_without_its_main_thread_is_seen_by_every_command():
    program = own_program(without_main_thread())
    with running_without_main_thread(program, "shares", 100) as process:
        threads = ghcprof("dump", "-p", process.pid).stdout
        assert "Main.measure" in threads or "Main.caller" in threads, threads
        assert "rts_thr" in ghcprof("doctor", "-p", process.pid).stdout
        assert "Main.worker" in ghcprof("top", "-p", process.pid, "-d", 1).stdout
        with daemon(program.name, "-F", 997):
            run([program, "shares", 0.3])
        assert stored_samples("store", "--pid", process.pid, "--focus", "Main.callerA") > 50


@pytest.mark.full
def test_waiting_and_allocation_are_sampled_after_the_main_thread():
    recording = launch([without_main_thread(), "alloc", 2, "+RTS", "-t", "--machine-readable"], "-e", "alloc,wall")
    expected = int(re.search(r'"bytes allocated", "(\d+)"', recording.output)[1])
    assert recording.stacks("-e", "alloc").total() == pytest.approx(expected, rel=0.05)
    # The probes end with the main thread, and are put back a moment later.
    assert recording.stacks("-e", "alloc").share("[unsampled]") < 0.5
    assert recording.stacks("-e", "wall").under("Main.allocMap").total() > 0


def test_the_allocation_of_a_process_without_its_main_thread_is_sampled():
    with running_without_main_thread(without_main_thread(), "alloc", 100) as process:
        ghcprof("record", "-o", "r.data", "-e", "alloc", "-d", 1, "-p", process.pid)
    assert Recording(Path("r.data"), "", "").stacks().under("Main.allocSmall").total() > 0


def test_a_command_that_daemonises_is_recorded_to_its_end():
    script = '(setsid sh -c \'sleep 0.3; exec "$0" shares 0.5\' "$0" >truth 2>&1 &); exit 7'
    recording = launch(["sh", "-c", script, GHC.shares("-g")], *DENSE, status=7)
    recording.output = Path("truth").read_text()
    recording.assert_true_shares("--process", "shares")
    assert recording.says("still sampling what it left running") and "sampling stopped" not in recording.screen


@contextlib.contextmanager
def leaving_behind(*command):
    """A command that starts another in the background and ends."""
    try:
        yield ["sh", "-c", '"$@" >/dev/null 2>&1 & echo $! >pid', "sh", *command]
    finally:
        os.kill(int(Path("pid").read_text()), signal.SIGKILL)


def test_top_follows_a_command_that_daemonises():
    with leaving_behind(GHC.shares("-g"), "shares", 100) as command:
        assert "Main.worker" in ghcprof("top", "-d", 1, "--", *command).stdout


@pytest.mark.parametrize("server, why", [
    (lambda: ["sleep", 600], "2 s without work"),
    pytest.param(lambda: [idle_program()], "5 s without work; .* -d", marks=pytest.mark.full),
    pytest.param(lambda: [GHC.shares("-g"), "shares", 1000], "60 s more; .* -d", marks=pytest.mark.full),
], ids=["other", "idle", "busy"])
def test_a_server_that_is_left_behind_is_named_and_not_waited_for(server, why):
    with leaving_behind(*server()) as command:
        recording = launch(command, timeout=120)
        pid = int(Path("pid").read_text())
        assert not is_zombie(pid)
    words = " ".join(recording.screen.split())
    assert re.search(rf"left \w+ \(PID {pid}\) running, and sampling stopped after {why}", words), words


@pytest.mark.full
def test_an_idle_daemon_is_sampled_for_the_whole_duration():
    with leaving_behind(idle_program()) as command:
        recording = launch(command, "-e", "wall", "-d", 8)
    assert recording.json["duration_seconds"] > 7.5 and "sampling stopped" not in recording.screen


def test_the_child_of_an_attached_process_is_recorded_after_its_parent():
    script = '"$0" shares 1 & echo; until [ -e r.data ]; do sleep 0.02; done'
    with started(["sh", "-c", script, GHC.shares("-g")]) as shell:
        shell.stdout.readline()
        children = Path(f"/proc/{shell.pid}/task/{shell.pid}/children")
        wait_until(lambda: Path(f"/proc/{children.read_text().split()[0]}/comm").read_text() == "shares\n")
        ghcprof("record", "-o", "r.data", *DENSE, "-p", shell.pid)
        recording = Recording(Path("r.data"), shell.stdout.read(), "")
    seconds = sum(map(int, re.findall(r"raw \w+ (\d+)", recording.output))) / 1e12
    assert recording.stacks("--process", "shares").total() > 0.5 * seconds * DENSE[1]


def write_twins(source, name, other_name, padded):
    """`first`, and `second`, which differs from it only in a function's name. ghcprof copies no padded file."""
    contents = Path(source).read_bytes()
    for path, twin in (("first", contents), ("second", contents.replace(name.encode(), other_name.encode()))):
        Path(path).write_bytes(twin)
        os.chmod(path, 0o755)
        if padded:
            os.truncate(path, 65 << 20)


OVERWRITE = "dd if=second of=first conv=notrunc bs=1M count=32 status=none"


@pytest.mark.parametrize("script, padded, keeps_names", [
    ("./first shares 0.1; cp second first", False, True),
    (f"./first shares 0.1; {OVERWRITE}", True, False),
    ("kill -STOP $PPID; ./first shares 0.1; cp second first; kill -CONT $PPID", False, False),
], ids=["copied", "too-large", "before-it-is-opened"])
def test_an_overwritten_program_never_gets_the_next_ones_names(script, padded, keeps_names):
    write_twins(GHC.shares("-g"), "callerA", "foreign", padded)
    recording = launch(["sh", "-c", script + "; ./first shares 0.3 & echo next $!; wait"])
    following = re.search(r"next (\d+)", recording.output)[1]
    later = recording.stacks("--pid", following)
    earlier = Stacks(recording.stacks("--process", "first") - later)
    assert later.share("Main.foreign") > 0.4 and not later.under("Main.callerA")
    assert earlier.total() > 30 and not earlier.under("Main.foreign")
    assert earlier.share("Main.callerA") > 0.3 or (not keeps_names and recording.says("was overwritten"))


@pytest.mark.parametrize("padded", [False, True], ids=["copied", "too-large"])
def test_an_overwritten_library_never_gets_the_next_ones_names(padded):
    run(["gcc", "-O2", "-g", "-shared", "-fPIC", compilers.WORKLOADS / "burn.c", "-o", "burn.so"])
    write_twins("burn.so", "c_burn", "c_fake", padded)
    call = "import ctypes; ctypes.CDLL('./first').c_entry(ctypes.c_long(50000000), ctypes.c_long(1))"
    recording = launch(["sh", "-c", f'"$0" -c "$1"; {OVERWRITE}', sys.executable, call])
    assert not recording.stacks().under("c_fake")
    assert recording.stacks().under("c_burn").total() > 20 or (padded and recording.says("was overwritten"))


@pytest.mark.full
def test_a_program_that_is_only_touched_gets_its_names_back():
    write_twins(GHC.shares("-g"), "callerA", "foreign", padded=True)
    recording = launch(["sh", "-c", "./first shares 1000 & sleep 0.1; touch first; sleep 5; kill $!"])
    assert recording.stacks("--since", "+3.5s", "--process", "first").share("Main.callerA") > 0.4


# While ghcprof is stopped, one program starts before the ring of this CPU overflows and one after.
OVERFLOW = """
import json, mmap, os, signal, subprocess, sys, time
def start():
    program = subprocess.Popen(sys.argv[1], stdout=subprocess.PIPE)
    program.stdout.readline()
    return program
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
os.kill(os.getppid(), signal.SIGSTOP)
programs = [start()]
for _ in range(10000):
    mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
programs.append(start())
os.kill(os.getppid(), signal.SIGCONT)
time.sleep(0.05)
mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_EXEC).close()
time.sleep(2.5)
for program in programs:
    program.kill()
json.dump([program.pid for program in programs], open("pids", "w"))
"""


def test_programs_that_start_around_an_overflow_of_changes_are_sampled():
    recording = launch([sys.executable, "-c", OVERFLOW, idle_program()], "-e", "wall")
    sampled = {row["pid"]: row["name"] for row in recording.json["processes"]}
    for pid in json.loads(Path("pids").read_text()):
        assert sampled.get(pid) == "idle"
        # Nothing can look at it while ghcprof is stopped.
        seen = recording.stacks("--pid", pid).where(lambda stack: "[unsampled]" not in stack)
        assert seen.total() > 20 and seen.share("[wait: delay]") > 0.9
