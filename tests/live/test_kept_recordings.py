"""record loses no good result to a run that fails, to one that overlaps it, or to a full disk."""
import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import compilers
from support.page_payload import page_header
from support.product import GHCPROF, ghcprof, report_json, run
from support.recording import started, wait_until


def record(ending="", status=0):
    """Gives the bytes of the recording and of the page."""
    ghcprof("record", "--", "sh", "-c", f'"$@"; {ending}', "sh", compilers.GHC_9_0.shares("-g"), "shares", 0.05,
            status=status)
    return contents("ghcprof.data", "ghcprof.html")


def contents(*names):
    return [Path(name).read_bytes() for name in names]


def test_good_runs_leave_private_files_and_the_previous_recording():
    _, second, _ = record(), record(), record()
    assert {path.name: path.stat().st_mode & 0o777 for path in Path().iterdir()} == \
        dict.fromkeys(["ghcprof.data", "ghcprof.data.old", "ghcprof.html"], 0o600)
    assert contents("ghcprof.data.old") == second[:1]


@pytest.mark.parametrize("fail", [lambda: record("exit 1", 1), lambda: ghcprof("record", "--", "true"),
                                  lambda: record("sleep 1.2; kill -9 $PPID", -signal.SIGKILL)],
                         ids=["command fails", "no GHC program", "ghcprof is killed"])
def test_failed_runs_cost_no_good_result(fail):
    first, second = record(), record()
    fail()
    failed = contents("ghcprof.data")
    fail()
    assert contents("ghcprof.data.older", "ghcprof.data.old", "ghcprof.data.failed") == [first[0], second[0], *failed]
    assert second[1] in [path.read_bytes() for path in Path().glob("ghcprof.html*")]
    record()
    assert contents("ghcprof.data.old") == second[:1]


def test_a_command_that_always_fails_still_has_its_previous_recording():
    _, second, _ = (record("exit 1", 1) for _ in range(3))
    assert contents("ghcprof.data.old") == second[:1] and len(os.listdir()) == 3


def test_overlapping_runs_each_say_where_their_files_are():
    command = ["sh", "-c", 'touch "$0"; read -r _']
    names = ["first", "second", "third"]
    with contextlib.ExitStack() as stack:
        runs = []
        for name in names:
            runs.append(stack.enter_context(started([GHCPROF, "record", "--", *command, name], stdin=subprocess.PIPE,
                                                    stderr=subprocess.PIPE)))
            wait_until(lambda: Path(name).exists() and not list(Path().glob("*.data.*.tmp")))
        screens = [process.communicate("\n")[1] for process in reversed(runs)][::-1]
    for name, screen, stem in zip(names, screens, ["ghcprof", "ghcprof.2", "ghcprof.3"]):
        assert re.findall(r"Wrote (\S+)", screen) == [stem + ".data", stem + ".html"]
        assert report_json(stem + ".data")["command"].endswith(name) and Path(stem + ".html").exists()


def test_on_a_full_disk_the_earlier_file_is_not_called_this_runs():
    Path("small").mkdir()
    script = 'mount -t tmpfs -o size=4k none small && echo earlier >small/r.data && "$@"; cat small/*'
    result = run(["unshare", "--mount", "sh", "-c", script, "sh", GHCPROF, "record", "-o", "small/r.data", "true"])
    assert result.stdout == "earlier\n" and "No space left" in result.stderr
    assert "nothing of this run was saved" in result.stderr and "holds the samples" not in result.stderr


def test_without_extended_attributes_a_good_recording_outlasts_two_failed_runs():
    Path("plain").mkdir()
    script = 'mount -t ramfs none plain && cd plain && echo good >r.data && "$@"; "$@"; cat r.data.older'
    command = ["unshare", "--mount", "sh", "-c", script, "sh", GHCPROF, "record", "-o", "r.data", "false"]
    assert run(command).stdout == "good\n"


@pytest.mark.full
def test_the_page_of_a_long_recording_is_drawn_from_a_part_of_it():
    ghcprof("record", "-F", 19997, "--", compilers.GHC_9_0.shares("-g"), "shares", 12)
    found = report_json("ghcprof.data")
    assert found["samples"] > 250_000 and not found["notes"]
    assert not ghcprof("report", "ghcprof.data").stderr
    assert re.search(r"one sample in \d", json.dumps(page_header("ghcprof.html")))
