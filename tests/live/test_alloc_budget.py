"""Allocation that would cost too much to sample in full is sampled less, and the shares stay true."""
import re
from collections import Counter

import pytest

from support import compilers
from support.product import truth
from support.recording import launch
from test_alloc import ALLOC, allocating, assert_total

WINDOWS = "large objects came too fast"


def buffers(ghc, *arguments, way=()):
    return ghc.command(ghc.program(["Buffers.hs"], "-g", *way), *arguments, "+RTS", "-s")


def shares_of(recording):
    """Of all the bytes, so that those in no sample count for no function."""
    stacks = recording.stacks()
    return {name: stacks.share("Main." + name) for name in truth(recording.output)}


@pytest.mark.one_case
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_windows_share_out_large_and_small_objects(ghc, way):
    """A busy machine allows few windows, and 7 points are four standard deviations only with a thousand samples."""
    found, placed, samples = Counter(), 0, 0
    while samples < 1000:
        recording = launch(buffers(ghc, "mixed", 1500000, way=way), *ALLOC)
        shares = shares_of(recording)
        assert recording.says(WINDOWS) and sum(shares.values()) > 0.3
        assert_total(recording)
        found.update(shares)
        placed += 1 - recording.stacks().share("[unsampled]")
        samples += recording.json["samples"]
    assert {name: share / placed for name, share in found.items()} == \
        pytest.approx(truth(recording.output), abs=0.07)


def test_the_first_window_stands_for_the_bytes_before_it():
    """Where traps are dear, this program is too short to pay for a second window."""
    recordings = [launch([compilers.GHC_9_0.program(["Large.hs"], "-g")], *ALLOC) for _ in range(3)]
    assert all(recording.says(WINDOWS) for recording in recordings)
    assert min(recording.json["split"]["unsampled"] for recording in recordings) < 0.95


@pytest.mark.full
def test_a_huge_object_is_not_blamed_on_its_neighbours():
    recording = launch(buffers(compilers.GHC_9_0, "huge", 15000), *ALLOC)
    assert shares_of(recording)["quick"] < truth(recording.output)["quick"] + 0.2
    assert_total(recording)


def test_without_a_budget_every_large_object_is_seen():
    recording = launch(buffers(compilers.GHC_9_0, "huge", 50), *ALLOC, "--alloc-budget", 100)
    assert not recording.says(WINDOWS)
    assert shares_of(recording) == pytest.approx(truth(recording.output), abs=0.03)


def test_collections_are_all_counted_when_their_probes_are_taken_out():
    recording = launch(buffers(compilers.GHC_9_0, "storm", 100000), *ALLOC)
    assert recording.json["gc"]["collections"] == sum(map(int, re.findall(r"(\d+) colls,", recording.output)))
    assert "not timed" in recording.screen
    assert_total(recording)


@pytest.mark.full
def test_the_probes_come_back():
    recording = launch(buffers(compilers.GHC_9_0, "calming", 4000), *ALLOC)
    untimed = int(re.search(r"([\d,]+) not\s+timed", recording.screen)[1].replace(",", ""))
    assert recording.says(WINDOWS) and recording.json["gc"]["collections"] - untimed > 1500
    assert shares_of(recording)["huge"] > 0.9
    # No collection seems to last for the five seconds in which its probes were out.
    assert recording.json["gc"]["longest_pause_seconds"] < 4


@pytest.mark.full
def test_the_budget_widens_an_interval_and_the_summary_says_so():
    recording = launch([allocating(compilers.GHC_9_0), "periodic", 400000], *ALLOC, "--alloc-every", "32k")
    used = recording.json["allocated_bytes"] / recording.json["samples"]
    assert used > 1e6 and float(re.search(r"one every ([\d.]+) MB", recording.screen)[1]) == \
        pytest.approx(used / 1e6, rel=0.05)
    assert recording.stacks().share("Main.most") == pytest.approx(0.75, abs=0.06)
