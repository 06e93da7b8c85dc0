"""What `top` costs on a terminal while it watches stock ghc, and whether its memory grows."""
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

from support.compilers import GHC_9_6
from support.product import GHCPROF
from support.tmux import Tmux

from .watch import cpu_seconds, megabytes

# Memory settles once top holds two segments of a minute each, and is then compared across one more.
SETTLE_SECONDS = 125
MEASURE_SECONDS = 60


def usage(pid):
    return cpu_seconds(pid), megabytes(pid, "RssAnon")


def run(table):
    compile_once = shlex.join(GHC_9_6.plugin_command("api", "-g", bindings=600))
    with subprocess.Popen(["sh", "-c", f"while {compile_once}; do :; done"], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL,
                          start_new_session=True) as loop, Tmux(Path("tmux").resolve()) as tmux:
        try:
            time.sleep(2)
            tmux.type("exec", GHCPROF, "top", "-p", loop.pid)
            tmux.wait_for("GHC 9")
            top = int(tmux.property("pane_pid"))
            time.sleep(SETTLE_SECONDS)
            cpu_before, memory_before = usage(top)
            time.sleep(MEASURE_SECONDS)
            cpu_after, memory_after = usage(top)
            assert loop.poll() is None
        finally:
            os.killpg(loop.pid, signal.SIGKILL)
    table.row("top on stock ghc, CPU", 100 * (cpu_after - cpu_before) / MEASURE_SECONDS, "%", at_most=3)
    table.row("its memory", memory_after, "MB")
    table.row("its growth in a minute", memory_after - memory_before, "MB", at_most=2)
