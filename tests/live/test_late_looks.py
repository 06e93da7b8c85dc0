"""Wall-clock time goes to the state that a thread was in, or to [unsampled], however late ghcprof looks."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, Stacks, report_json, truth
from support.recording import launch, started

pytestmark = pytest.mark.alone
GHC = compilers.GHC_9_0
RATE = 397
WALL = ("-e", "wall", "-F", RATE)
WAYS = pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])


def phases(*arguments, way=()):
    return GHC.command(GHC.program(["Phases.hs"], "-g", *way), *arguments)


def threads(path, output):
    """The stacks of the main thread, and of the one that only waits."""
    return [Stacks.of(path, "--thread", number) for number in re.search(r"threads (\d+) (\d+)", output).groups()]


def busy_share(stacks):
    return 1 - stacks.share("[wait: delay]") - stacks.share("[unsampled]")


def printed(name, output):
    return sum(map(float, re.findall(name + " (.*)", output)))


def assert_nothing_misplaced(stacks, expected):
    """Each state gets at most its true share, so what one lacks is in [unsampled] and not in the other."""
    found = {"busy": busy_share(stacks), "sleep": stacks.share("[wait: delay]")}
    print(found, stacks.share("[unsampled]"), expected)
    assert all(found[name] <= expected[name] + 0.04 for name in found), (found, expected)


def test_ghcprof_gets_no_cpu_while_the_target_computes():
    core = {min(os.sched_getaffinity(0))}
    recording = launch(["chrt", "--fifo", 1, *phases("turns", 60, 20)], *WALL,
                       preexec_fn=lambda: os.sched_setaffinity(0, core))
    (main, waiter), expected = threads(recording.path, recording.output), truth(recording.output)
    assert_nothing_misplaced(main, expected)
    with recording.against_the_clock():
        assert busy_share(main) == pytest.approx(expected["busy"], abs=0.05)
        assert main.share("[wait: delay]") > 0.7 * expected["sleep"]
    assert waiter.share("[wait: MVar]") > 0.95


@WAYS
def test_ghcprof_is_stopped_for_a_whole_phase(way):
    path = Path("wall.data")
    with started([GHCPROF, "record", "-o", path, *WALL, "--", *phases("turns", 2, 600, way=way)],
                 stderr=subprocess.DEVNULL) as recorder:
        output = recorder.stdout.readline()
        # From the middle of the first sleep, through the second computation, into the second sleep.
        time.sleep(0.9)
        recorder.send_signal(signal.SIGSTOP)
        time.sleep(1.1)
        recorder.send_signal(signal.SIGCONT)
        output += recorder.stdout.read()
        assert recorder.wait() == 0
    (main, waiter), expected = threads(path, output), truth(output)
    assert_nothing_misplaced(main, expected)
    assert main.under("Main.compute").total() / RATE > 0.85 * printed("cpu", output)
    assert main.share("[unsampled]") > 0.1
    assert main.total() / RATE == pytest.approx(printed("seconds", output), rel=0.05)
    assert waiter.share("[wait: MVar]") > 0.95


@pytest.mark.one_case
@WAYS
def test_a_collection_does_not_go_to_the_wait_that_follows_it(way):
    # A slow machine gives about one look a round. The bound is over four standard errors of that many looks.
    recording = launch(phases("collects", 3200, 10, way=way), *WALL)
    main, expected = threads(recording.path, recording.output)[0], truth(recording.output)
    with recording.against_the_clock():
        assert_nothing_misplaced(main, expected)
        assert main.under("[gc]").total() / RATE > 0.85 * printed("cpu", recording.output)


def test_programs_that_end_before_the_first_look_are_counted():
    *root, program = phases()
    recording = launch([*root, "sh", "-c", f"for i in $(seq 10); do {program} turns 1 30; done"], *WALL)
    stacks = recording.stacks().where(lambda stack: stack[-1] != "[wait: MVar]")
    assert stacks.total() / RATE > 0.9 * printed("seconds", recording.output)
    with recording.against_the_clock():
        assert stacks.under("Main.compute").total() / RATE > 0.7 * printed("cpu", recording.output)


def test_unsampled_time_is_neither_blocked_nor_incomplete():
    recording = launch(phases("turns", 1, 60), *WALL)
    summary, stacks = report_json(recording.path), recording.stacks()
    assert summary["split"]["unsampled"] == pytest.approx(stacks.share("[unsampled]"), abs=0.02)
    assert stacks.share("[unsampled]") > 0 and not stacks.under("[unsampled]").under("[incomplete]")
