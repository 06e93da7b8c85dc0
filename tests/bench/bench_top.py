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

# Memory settles once top holds two segments of a minute each, and is then compared across one more.
SETTLE_SECONDS = 125
MEASURE_SECONDS = 60


def family(pid):
    children = [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]
    return [pid] + [member for child in children for member in family(child)]


def usage(pid):
    """The CPU seconds and own resident megabytes of a process and its helpers."""
    cpu_s = megabytes = 0
    for member in family(pid):
        fields = Path(f"/proc/{member}/stat").read_text().rsplit(")", 1)[1].split()
        cpu_s += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
        resident, shared = map(int, Path(f"/proc/{member}/statm").read_text().split()[1:3])
        megabytes += (resident - shared) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return cpu_s, megabytes


def run(table):
    compile_once = shlex.join(GHC_9_6.plugin_command("api", "-g", bindings=600))
    with subprocess.Popen(["sh", "-c", f"while {compile_once}; do :; done"], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL, start_new_session=True) as loop, Tmux(Path("tmux").resolve()) as tmux:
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
