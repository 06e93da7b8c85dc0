"""Measuring a profiler and its target apart: CPU time, BPF run time and memory."""
import contextlib
import ctypes
import functools
import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from support import compilers
from support.product import run

from .measure import cost

SYS_BPF, BPF_ENABLE_STATS = 321, 32


def family(pid):
    with contextlib.suppress(OSError):
        children = [
            int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()
        ]
        return [pid] + [member for child in children for member in family(child)]
    return []


def own_processes(pid):
    """ghcprof and its symbolizers, without the command that it runs."""
    found = []
    for member in family(pid):
        with contextlib.suppress(OSError):
            found += [member] * Path(f"/proc/{member}/comm").read_text().startswith("ghcprof")
    return found


def cpu_seconds(pid):
    return sum(int(path.read_text().split()[0]) for member in own_processes(pid)
               for path in Path(f"/proc/{member}/task").glob("*/schedstat")) / 1e9


def megabytes(pid, field="VmHWM"):
    """VmHWM is the peak with mapped files; RssAnon is what cannot be dropped."""
    return sum(int(value) for member in own_processes(pid)
               for value in re.findall(rf"{field}:\s+(\d+)", Path(f"/proc/{member}/status").read_text())) * 1024 / 1e6


@contextlib.contextmanager
def bpf_statistics():
    fd = ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(ctypes.c_uint(0)), 4)
    assert fd >= 0
    yield
    os.close(fd)


def bpf_runs(pid):
    """The nanoseconds and the number of the runs of the sampler: the busiest BPF program for perf events."""
    texts = [path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir()
             if "bpf-prog" in os.readlink(path.parent.with_name("fd") / path.name)]
    return max((tuple(map(int, re.findall(r"run_(?:time_ns|cnt):\s+(\d+)", text))) for text in texts
                if re.search(r"^prog_type:\s+7$", text, re.M)), default=(0, 0))


def last_seen(command, look):
    """Runs a command, and gives the greatest `look(pid)` during it."""
    seen, ended = [], threading.Event()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        threading.Thread(target=lambda: (process.wait(), ended.set())).start()
        while not ended.wait(0.05):
            with contextlib.suppress(OSError):
                seen.append(look(process.pid))
    return max(seen)


@dataclass
class Run:
    target_s: float
    own_s: float
    wall_s: float


def timed(profiler, command, **options):
    """The shell's `times` gives the target's CPU time; the rest is the profiler's."""
    result = cost([*profiler, "bash", "-c", '"$@"; echo; times', "bash", *command], **options)
    minutes_and_seconds = re.findall(r"^(\d+)m([\d.]+)s (\d+)m([\d.]+)s$", result.output, re.M)
    target = sum(60 * (int(a) + int(c)) + float(b) + float(d) for a, b, c, d in minutes_and_seconds)
    return Run(target, result.cpu_s - target, result.wall_s)


def open_gate(path, running):
    """Once the target waits at it. A run that has failed never will, so its gate is opened regardless."""
    while not running.done():
        with contextlib.suppress(OSError):
            return os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        time.sleep(0.01)
    return os.open(path, os.O_RDWR)


def together(contenders):
    """Runs each {name: (profiler, command)} at once, in a folder of its own, and gives {name: Run}.

    The targets take turns on one core, a time slice each, so a machine whose speed wanders treats them alike. The
    profilers have the other cores. None starts until all can, as one profiler may take longer to be ready than the
    others' targets take to finish.
    """
    *others, shared = map(str, sorted(os.sched_getaffinity(0)))

    def run_one(folder, profiler, command):
        return timed(["taskset", "-c", ",".join(others), *profiler],
                     ["sh", "-c", 'read -r _ <gate; exec "$@"', "sh", "taskset", "-c", shared, *command], cwd=folder)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(contenders)) as pool:
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory(dir=Path.cwd()))) for _ in contenders]
        for folder in folders:
            (folder / "db").symlink_to(host_plugin() / "db")
            os.mkfifo(folder / "gate")
        runs = [pool.submit(run_one, folder, *each) for folder, each in zip(folders, contenders.values())]
        for gate in [open_gate(folder / "gate", each) for folder, each in zip(folders, runs)]:
            os.close(gate)
        return dict(zip(contenders, (each.result() for each in runs)))


@functools.cache
def host_plugin():
    sources = [compilers.WORKLOADS / name for name in ("SlowPlugin.hs", "truth.c", "build-plugin.sh")]
    return compilers.cached(run(["ghc", "--version"]).stdout, sources,
                            lambda folder: run([folder / "build-plugin.sh", folder / "plugin", "-g"])) / "plugin"


def stock_ghc(bindings=200):
    """The machine's own ghc with the plugin: perf cannot find the files of one in a root afterwards."""
    shutil.copytree(host_plugin() / "db", "db", dirs_exist_ok=True)
    return [compilers.WORKLOADS / "run-plugin.sh", ".", "own", bindings]
