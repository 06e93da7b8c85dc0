"""ghcprof stat on commands that are not Haskell. No outcome here depends on timing."""
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from support.product import GHCPROF, ghcprof
from support.stat_runs import WALL, saved, script, stat


def test_each_run_gets_the_same_input():
    Path("input").write_text("line\n")
    assert ghcprof("stat", "-r", 2, "-w", 1, "--stdin", "input", "cat").stdout == "line\n" * 3
    with open("input") as file:
        assert ghcprof("stat", "-r", 2, "cat", stdin=file).stdout == "line\n" * 2
    assert "only the first run" in ghcprof("stat", "-r", 2, "cat", input="line\n").stderr


def test_a_failing_run_keeps_the_earlier_ones():
    third_fails = script("flaky", 'echo >>runs; [ "$(wc -l <runs)" != 3 ] || exit 7')
    result = ghcprof("stat", "-r", 5, "-o", "r.json", "--", third_fails, status=7)
    assert "status 7 in run 3 of 5" in result.stderr
    values = saved("r.json")
    assert len(values[f"flaky//{WALL}"]) == 2 and values["flaky//failed run//system//exit_status"] == [7]
    os.unlink("runs")
    ghcprof("stat", "-r", 5, "-i", "-o", "r.json", "--", third_fails)
    assert saved("r.json")["flaky//run//system//exit_status"] == [0, 0, 7, 0, 0]


def test_a_signal_ends_the_command_and_keeps_the_earlier_runs():
    third_signals = script("s", 'echo >>runs; [ "$(wc -l <runs)" != 3 ] || { kill $PPID; exec sleep 100; }')
    ghcprof("stat", "-r", 5, "-o", "r.json", "--", third_signals, status=128 + signal.SIGTERM, timeout=60)
    assert len(saved("r.json")[f"s//{WALL}"]) == 2


@pytest.mark.parametrize("arguments, status, message", [
    (["--", "./absent"], 127, "cannot run"),
    (["--", "/"], 126, "cannot run"),
    (["--", "sh", "-c", "kill -9 $$"], 137, "1 failed run"),
    (["-o", "absent/r.json", "--", "touch", "runs"], 125, "cannot write"),
    (["--stdin", "absent", "--", "touch", "runs"], 125, "cannot read absent"),
    (["--fail-above", "typo=1", "-r", 2, "--", "true", "--vs", "true"], 125, "no metric named 'typo'"),
    (["-r", 1, "--fail-above", "wall=1", "--", "true", "--vs", "true"], 125, "too few runs"),
    (["-e", "cycels", "--", "true"], 2, "no counter 'cycels'"),
    (["-n", "a//b", "--", "true"], 2, "cannot be a name"),
    (["--", "true", "--vs"], 2, "each side"),
    ([], 2, "give a command"),
])
def test_exit_statuses(arguments, status, message):
    assert message in ghcprof("stat", *arguments, status=status).stderr
    assert os.listdir() == []


def test_a_comparison_goes_on_until_its_interval_is_narrow():
    _, report = stat("true", "--vs", "true")
    change = report["comparisons"][0]["metrics"][WALL]
    narrow = change["high_percent"] - change["low_percent"] <= 0.08 * (100 + change["change_percent"])
    assert 20 <= change["after"]["runs"] <= 200 and (narrow or change["after"]["runs"] == 200)


@pytest.mark.parametrize("path", ["r.json", "r.csv", "r.tsv"])
def test_parallel_appends_lose_nothing(path):
    jobs = [subprocess.Popen([GHCPROF, "stat", "-a", "-o", path, "-r", "2", "true"], stdin=subprocess.DEVNULL,
                             stderr=subprocess.DEVNULL) for _ in range(6)]
    assert [job.wait() for job in jobs] == [0] * 6
    assert Path(path).read_text().count("wall_seconds") == 12


def test_the_progress_bar_gives_the_terminal_back():
    pid, terminal = pty.fork()
    if not pid:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        os.execve(GHCPROF, ["ghcprof", "stat", "-r", "3", "true"], {**os.environ, "TERM": "xterm"})
    shown = b""
    with pytest.raises(OSError):
        while True:
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert os.waitpid(pid, 0)[1] == 0
    assert re.search(rb"\[1;23r.*measuring, 1 of 3.*\x1b\[r.*true: 3 runs", shown, re.S)
