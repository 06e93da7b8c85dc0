"""Each process is charged what it allocated itself, however it began and however soon it ended."""
import re

import pytest

from support import compilers
from support.product import report_json
from support.recording import launch

GHC = compilers.GHC_9_0
ALLOC = ("-e", "alloc")
PLAIN, THREADED = (), ("-threaded", "-with-rtsopts=-T -N2")


def forking(*arguments, way=PLAIN, ghc=GHC, beside=()):
    return ghc.command(ghc.program(["Forking.hs", *beside], "-g", *way), *arguments)


def own_work(recording):
    """The bytes and the collections that the processes printed, and how many processes did."""
    rows = re.findall(r"^own \d+ (\d+) (\d+)$", recording.output, re.MULTILINE)
    return sum(int(row[0]) for row in rows), sum(int(row[1]) for row in rows), len(rows)


def assert_bytes(recording):
    expected = own_work(recording)[0]
    assert recording.json["allocated_bytes"] == pytest.approx(expected, rel=0.01)
    if recording.json["event"] == "alloc":
        assert recording.stacks().total() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("ghc, way", [(GHC, PLAIN), (compilers.GHC_9_10, THREADED)], ids=["plain", "threaded"])
def test_a_child_is_not_charged_its_parents_bytes(ghc, way):
    recording = launch(forking(8000, 2, 12000, "exit", way=way, ghc=ghc), *ALLOC)
    assert_bytes(recording)
    *children, parent = re.findall(r"^own (\d+) (\d+)", recording.output, re.MULTILINE)
    assert len(children) == 2
    for pid, own_bytes in (parent, *children):
        own, other = ("Main.inParent", "Main.inChild") if pid == parent[0] else ("Main.inChild", "Main.inParent")
        stacks = recording.stacks("--pid", pid)
        assert stacks.total() == pytest.approx(int(own_bytes), rel=0.01) and not stacks.under(other)
        # The bytes after a last sample are [unsampled]. On a busy machine that can be 1 GB, which takes 75 ms.
        assert stacks.share(own) > 2 / 3
        assert stacks.share(own) + stacks.share("[unsampled]") > (0.96 if pid == parent[0] else 0.987)


@pytest.mark.parametrize("ending", ["exit", "kill", "exec"])
@pytest.mark.parametrize("event", ["alloc", "cpu"])
def test_children_too_short_to_be_sampled_are_counted(event, ending):
    assert_bytes(launch(forking(100, 30, 10, ending), "-e", event))


@pytest.mark.alone
def test_no_child_is_lost_to_a_thread_that_writes_beside_the_counters():
    recording = launch(forking(100, 600, 10, "kill", beside=["meddler.c"]), "-e", "alloc")
    charged = {process["pid"]: process["allocated_bytes"]
               for process in report_json(recording.path, "--limit", 1000)["processes"]}
    own = {int(pid): int(count) for pid, count in re.findall(r"^own (\d+) (\d+)", recording.output, re.MULTILINE)}
    assert len(own) == 601 and charged == pytest.approx(own, rel=0.01)


def test_children_whose_first_counters_cannot_be_read_get_a_warning():
    hidden = ("-optc-DHIDE", "-with-rtsopts=-T -V0")
    recording = launch(forking(100, 5, 10, "kill", way=hidden, beside=["meddler.c"]))
    assert own_work(recording)[2] == 6 and recording.says("could not be read as it forked")


def test_a_program_that_ends_before_ghcprof_hears_of_its_exec_is_counted_once():
    stop = 'kill -STOP $PPID; (sleep 1; kill -CONT $PPID) & exec "$@"'
    assert_bytes(launch(["sh", "-c", stop, "sh", *forking(300, 0, 0, "exit")], *ALLOC))


def test_the_collections_of_short_children_are_counted():
    recording = launch(forking(100, 30, 10, "kill"), *ALLOC)
    # The parent collects once or twice more as it exits.
    assert 0 <= recording.json["gc"]["collections"] - own_work(recording)[1] <= 2
    assert recording.json["gc"]["untimed_collections"] > 0 and recording.says("not timed")


@pytest.mark.parametrize("event", ["alloc", "cpu"])
def test_the_short_programs_of_a_build_are_counted(event):
    *root, program = forking()
    script = f"for i in $(seq 30); do {program} 200 0 0 exit; done"
    assert_bytes(launch([*root, "sh", "-c", script], "-e", event))


@pytest.mark.parametrize("events", ["cpu,alloc", "cpu"])
def test_programs_that_nothing_met_are_counted_in_a_warning(events):
    *root, program = forking()
    script = f"for i in $(seq 20); do {program} 0 0 0 exit; done"
    recording = launch([*root, "sh", "-c", script], "-e", events, "-F", 1)
    processes = report_json(recording.path, "-e", events.split(",")[-1])["processes"]
    read = sum(bool(process["allocated_bytes"]) for process in processes)
    assert recording.says(f"{20 - read} of the GHC programs ended before")


def test_a_count_that_may_lack_a_short_child_says_so():
    recording = launch(forking(100, 1, 0, "kill"), "--count", "Main.inChild")
    assert recording.says("the count of Main.inChild is a lower bound")


def test_bytes_that_no_sample_placed_are_no_haskell_code():
    recording = launch(forking(100, 30, 3, "kill"), *ALLOC)
    share = recording.stacks().share("[unsampled]")
    assert share > 0.1 and recording.json["split"]["unsampled"] == pytest.approx(share, abs=0.001)
