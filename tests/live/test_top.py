"""`ghcprof top`, driven in tmux and through a pipe."""
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.compilers import GHC_9_6
from support.product import GHCPROF, Stacks, ghcprof, truth
from support.recording import DENSE, assert_close
from support.tmux import Tmux

FOREVER = 731  # no other test passes an argument that begins so


@pytest.fixture
def tmux(tmp_path):
    with Tmux(tmp_path / "tmux") as started:
        yield started


@contextmanager
def running(ghc, scenario, *flags, strip=False):
    program = ghc.shares("-g", *flags, strip=strip)
    with subprocess.Popen(ghc.command(program, scenario, FOREVER), stdout=subprocess.DEVNULL) as process:
        try:
            while program.name not in Path(f"/proc/{process.pid}/comm").read_text():
                assert process.poll() is None
                time.sleep(0.02)
            time.sleep(0.2)
            yield process
        finally:
            process.kill()


def rows(screen):
    """The two shares and the name of each row."""
    return [(float(a), float(b), name) for a, b, name in re.findall(r"^ *([\d.]+)% +([\d.]+)%  (\S+)", screen, re.M)]


def names(screen):
    return [name for _, _, name in rows(screen)]


def sampled(least):
    return lambda screen: any(int(n.replace(",", "")) >= least for n in re.findall(r"([\d,]+) samples,", screen))


def start_top(tmux, *arguments):
    tmux.type("stty", "-g", then=" >modes.before")
    tmux.type(GHCPROF, "top", *arguments, then='; status=$?; stty -g >modes.after; echo "status $status."')


def assert_restored(tmux, status):
    tmux.wait_for(rf"status {status}\.$")
    assert (tmux.property("alternate_on"), tmux.property("cursor_flag")) == ("0", "1")
    assert Path("modes.after").read_text() == Path("modes.before").read_text()


def pid_of_top(tmux):
    shell = tmux.property("pane_pid")
    return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())


@pytest.mark.one_case
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_screen_and_keys(ghc, way, tmux):
    with running(ghc, "shares", *way) as target:
        start_top(tmux, "-p", target.pid, "-F", 997)
        tmux.wait_for(sampled(500))
        tmux.press("p")
        screen = tmux.wait_for("PAUSED")
        assert f"shares (pid {target.pid}, GHC {ghc.series}." in screen
        assert sum(map(float, re.findall(r"(?:Haskell|GC|runtime|C|kernel) ([\d.]+)%", screen))) == \
            pytest.approx(100, abs=0.3)
        assert re.search(r"allocation [\d.]+ .?B/s", screen)
        # How the loop's time divides between these two depends on the processor.
        hottest, second = rows(screen)[:2]
        assert {hottest[2], second[2]} == {"Main.mkBox", "Main.worker"} and hottest[0] + second[0] > 75
        assert re.search(rf"{re.escape(hottest[2])} .*Shares\.hs:\d+", screen)
        assert rows(screen) == sorted(rows(screen), key=lambda row: -row[0])
        time.sleep(1.5)
        assert tmux.screen() == screen

        tmux.press("Enter")
        callers = rows(tmux.wait_for(f"CALLERS OF {re.escape(hottest[2])}"))
        assert sum(of_all for _, of_all, _ in callers) == pytest.approx(hottest[1], abs=0.5)
        tmux.press("Escape")
        tmux.wait_for(lambda now: now == screen)

        tmux.press("s")
        by_total = rows(tmux.wait_for(r"\*TOTAL"))
        assert by_total == sorted(by_total, key=lambda row: -row[1]) != rows(screen)
        tmux.press("s")
        by_name = names(tmux.wait_for(r"\*FUNCTION"))
        assert by_name == sorted(by_name)

        tmux.press("s", "/", "CALLERx", "BSpace", "Enter")
        filtered = names(tmux.wait_for("Filter: CALLER +Esc"))
        assert filtered and all("caller" in name for name in filtered)
        tmux.press("Escape")
        tmux.wait_for(lambda now: now == screen)

        tmux.press("g")
        assert names(tmux.wait_for("MODULE"))[0] == "Main"
        tmux.press("g")
        assert names(tmux.wait_for("TOTAL  PACKAGE"))[0] == "main"
        tmux.press("?")
        tmux.wait_for("sort by self, total or name")
        tmux.press("x", "p")
        tmux.wait_for(lambda now: "PAUSED" not in now and now.splitlines()[1] != screen.splitlines()[1])

        Path("ghcprof.data").write_text("earlier")
        tmux.press("w", "w", "q")
        assert_restored(tmux, 0)
        assert target.poll() is None
    assert Stacks.of("ghcprof.data").share(hottest[2]) > 0.5
    assert Path("ghcprof.data.old").read_text() == "earlier"


@pytest.mark.one_case
def test_a_stripped_program_resizes_and_the_end(ghc, tmux):
    with running(ghc, "spin", strip=True) as target:
        start_top(tmux, "-p", target.pid)
        tmux.wait_for(r"%  \S*<0x")
        for columns, lines in [(40, 8), (3, 2), (150, 50)]:
            tmux("resize-window", "-x", columns, "-y", lines)
            tmux.press("End", "PageUp", "Down")
            tmux.wait_for(lambda screen: columns < 10 or (screen.startswith("ghcprof top") and rows(screen) and
                                                          screen.splitlines()[lines - 1].startswith("q quit")))
    assert rows(tmux.wait_for("The target has ended"))
    tmux.press("s")
    tmux.wait_for(r"\*TOTAL")
    tmux.press("q")
    assert_restored(tmux, 0)


def test_all_lists_programs_first(tmux):
    with running(GHC_9_6, "threads", "-threaded") as busy, running(GHC_9_6, "spin") as idle:
        idle.send_signal(signal.SIGSTOP)
        # The filter keeps other people's programs off the screen.
        start_top(tmux, "-a", "--filter", f" {FOREVER}")
        tmux.wait_for(rf"^ *{busy.pid} +[1-9]\d*% .* 9\.6\.\d+ +shares +\S+ threads")
        tmux.wait_for(rf"^ *{idle.pid} +0% ")
        tmux.press("Enter", "g", "g", "g")
        screen = tmux.wait_for("label:alpha")
        assert f"(pid {busy.pid}," in screen and "THREAD LABEL" in screen
        tmux.press("Escape")
        tmux.wait_for("PROGRAM")
        tmux.press("q")
        assert_restored(tmux, 0)


@pytest.mark.parametrize("number, status", [(signal.SIGINT, 0), (signal.SIGTERM, 0), (signal.SIGABRT, 134)])
def test_a_signal_restores_the_terminal(tmux, number, status):
    with running(GHC_9_6, "spin") as target:
        start_top(tmux, "-p", target.pid)
        tmux.wait_for(sampled(1))
        os.kill(pid_of_top(tmux), number)
        assert_restored(tmux, status)
        assert target.poll() is None


def test_a_command_keeps_its_output_and_status(tmux):
    start_top(tmux, "--", "sh", "-c",
              'echo "early $((1 + 1))"; until [ -e go ]; do sleep 0.1; done; echo late >&2; exit 7')
    assert "early 2" not in tmux.wait_for("Last [2-9] s")
    tmux.press("q")
    assert "waiting for sh" in tmux.wait_for("^early 2$")
    Path("go").touch()
    tmux.wait_for("^late$")
    assert_restored(tmux, 7)


def test_ctrl_c_ends_the_command_and_top(tmux):
    start_top(tmux, "--", *GHC_9_6.command(GHC_9_6.shares("-g"), "shares", FOREVER))
    tmux.wait_for(sampled(50))
    tmux.press("C-c")
    assert_restored(tmux, 130)


@pytest.mark.one_case
def test_piped_tables_match_the_truth(ghc):
    output = ghcprof("top", *DENSE, "--window", 600, "--limit", 0, "--",
                     *ghc.command(ghc.shares("-g"), "shares", 3)).stdout
    assert "\x1b" not in output
    totals = {name: total for _, total, name in rows(output[output.rindex("\nLast "):])}
    assert len(truth(output)) == 3
    # The truths count the collections during each call, which top shows apart.
    found = {name: totals[f"Main.{name}"] for name in truth(output)}
    assert sum(found.values()) > 85
    assert_close({name: total / sum(found.values()) for name, total in found.items()}, truth(output))


def test_the_window_forgets():
    program = GHC_9_6.shares("-g")
    output = ghcprof("top", "--window", 1, "--limit", 0, "--", *GHC_9_6.command(
        "sh", "-c", f"{program} spin; sleep 3")).stdout
    assert "Main.spinner" in output
    assert "Main.spinner" not in output[output.rindex("\nLast "):]


def test_a_closed_pipe_ends_it():
    with running(GHC_9_6, "spin") as target:
        with subprocess.Popen([GHCPROF, "top", "-p", str(target.pid)], stdout=subprocess.PIPE) as top:
            top.stdout.readline()
            top.stdout.close()
            assert top.wait(60) == 0


def test_a_command_that_does_not_exist():
    assert "cannot run" in ghcprof("top", "--", "no-such-command", status=127).stderr
