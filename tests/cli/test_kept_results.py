"""The files that commands write are private, and stat loses no earlier result."""
import contextlib
import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.product import GHCPROF, ghcprof
from support.recording import started, wait_until
from support.stat_runs import WALL, saved, script


def test_every_output_is_private():
    Path("in.folded").write_text("a;b 300\na;c 400\n")
    Path("out").mkdir()
    Path("out/earlier.html").write_text("readable")
    pages = [f"r.{suffix}" for suffix in ("html", "svg", "folded", "json", "speedscope.json", "pb.gz")]
    commands = [["report", "in.folded", "-o", "out/" + name] for name in (*pages, "earlier.html")] + [
        ["diff", "in.folded", "in.folded", "-o", "out/d.svg"], ["stat", "-a", "-o", "out/a.csv", "true"],
        ["stat", "-o", "out/s.json", "--report", "out/s.md", "true"]]
    for command in commands:
        ghcprof(*command, umask=0)
    assert [path.stat().st_mode & 0o777 for path in Path("out").iterdir()] == [0o600] * 11


@pytest.mark.parametrize("ending, status", [("exit 7", 7), ("kill $PPID; exec sleep 100", 128 + signal.SIGTERM),
                                            ("kill -9 $PPID", -signal.SIGKILL)], ids=["fails", "stopped", "killed"])
def test_a_series_that_is_cut_short_leaves_the_baseline(ending, status):
    files = ("-o", "base.json", "--report", "base.md")
    ghcprof("stat", *files, "true")
    before = Path("base.json").read_bytes(), Path("base.md").read_bytes()
    # The first run is long enough to be saved while the series goes on.
    first = "sleep 1.05" if status < 0 else ":"
    second_ends = script("s", f"if [ -e ran ]; then {ending}; else touch ran; {first}; fi")
    result = ghcprof("stat", "-r", 3, *files, second_ends, status=status)
    assert (Path("base.json").read_bytes(), Path("base.md").read_bytes()) == before
    assert len(saved("base.json.partial")[f"s//{WALL}"]) == 1
    assert status < 0 or ("base.json.partial" in result.stderr and "1 run" in Path("base.md.partial").read_text())


def test_a_series_that_succeeds_replaces_the_baseline():
    ghcprof("stat", "-o", "base.json", "true")
    ghcprof("stat", "-o", "base.json", "sleep", 1.05)
    assert os.listdir() == ["base.json"] and f"sleep//{WALL}" in saved("base.json")


def test_overlapping_series_to_one_name_are_both_kept():
    result = ghcprof("stat", "--no-rts", "-n", "outer", "-o", "r.json", "--", GHCPROF, "stat", "-o", "r.json", "true")
    assert f"true//{WALL}" in saved("r.json") and f"outer//{WALL}" in saved("r.2.json") and "r.2.json" in result.stderr


@contextlib.contextmanager
def appending_while_locked():
    ghcprof("stat", "-a", "-o", "r.json", "true")
    folder = os.open(".", os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    with started([GHCPROF, "stat", "-a", "-o", "r.json", "touch", "ran"], stderr=subprocess.PIPE) as job:
        wait_until(Path("ran").exists)
        yield job, folder
    os.close(folder)


@pytest.mark.full
def test_an_append_waits_for_the_lock_however_long():
    with appending_while_locked() as (job, folder):
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(40)
        assert f"touch//{WALL}" not in saved("r.json")
        fcntl.flock(folder, fcntl.LOCK_UN)
        assert job.wait(30) == 0
    assert {f"true//{WALL}", f"touch//{WALL}"} <= set(saved("r.json"))


def test_a_signal_ends_the_wait_for_the_lock_and_keeps_the_runs():
    with appending_while_locked() as (job, _):
        assert "waiting to append" in job.stderr.readline()
        job.terminate()
        assert job.wait(30) == 128 + signal.SIGTERM
    assert f"touch//{WALL}" not in saved("r.json") and f"touch//{WALL}" in saved("r.json.partial")
