"""ghcprof's own cost on stock ghc: in steady state, from start to flame graph, at the edges, and under load."""
import contextlib
import os
import re
import subprocess
import time

from support import compilers
from support.product import GHCPROF, ROOT, report_json
from support.recording import started

from .measure import cost
from .watch import bpf_runs, bpf_statistics, cpu_seconds, last_seen, megabytes, stock_ghc, timed

QUIET = {"stderr": subprocess.DEVNULL}
RECORD = [GHCPROF, "record", "-o", "r.data"]


def steady_state(table):
    with started(stock_ghc(6000), **QUIET) as ghc:
        time.sleep(1)
        with started([*RECORD, "-p", ghc.pid], **QUIET) as tool:
            time.sleep(10)
            costs = []
            for _ in range(5):
                before = cpu_seconds(tool.pid)
                time.sleep(3)
                costs.append((cpu_seconds(tool.pid) - before) * 1e6 / (3 * 997))
        table.row("userspace in steady state, a sample", costs, "us", at_most=5)
        replayed = cost([ROOT / "build/tests/replay", ghc.pid, 8]).output.split()
        assert ghc.poll() is None
    table.row("busy cores kept up with at 997 Hz, by replay", float(replayed[1]) / 997, "cores", at_least=128)


def to_flame_graph(table):
    command = stock_ghc(750)
    ours = timed([*RECORD, "-o", "r.svg", "--"], command)
    samples = report_json("r.data")["samples"]
    theirs = timed(["perf", "record", "-q", "-e", "cpu-clock", "-F", 997, "--call-graph", "dwarf", "--"], command)
    script, plain = (cost(["sh", "-c", f"perf script {flag} >/dev/null"]) for flag in ("", "--no-inline"))
    table.row("samples", samples / 1000, "k")
    table.row("ghcprof's CPU, start to flame graph", ours.own_s, "s")
    table.row("  as a share of the target's", 100 * ours.own_s / ours.target_s, "%")
    table.row("perf dwarf's CPU, record and script", theirs.own_s + script.cpu_s, "s")
    table.row("  ghcprof against it", ours.own_s / (theirs.own_s + script.cpu_s), "x", at_most=1 / 5)
    table.row("  against it with --no-inline", ours.own_s / (theirs.own_s + plain.cpu_s), "x")
    table.row("ghcprof's recording", os.path.getsize("r.data") / 1e6, "MB")
    table.row("  against perf dwarf's", os.path.getsize("r.data") / os.path.getsize("perf.data"), "x", at_most=1 / 40)
    os.remove("perf.data")


def edges(table):
    starts, ends = [], []
    for _ in range(5):
        begun = time.time()
        output = cost([GHCPROF, "record", "--", "sh", "-c", 'date +@%s.%N; "$@"; date +@%s.%N', "sh",
                       *stock_ghc()]).output
        first, last = map(float, re.findall(r"^@([\d.]+)$", output, re.M))
        starts.append(1000 * (first - begun))
        ends.append(1000 * (time.time() - last))
    table.row("until sampling has begun", starts, "ms", at_most=100)
    table.row("from the target's end to the summary and the page", ends, "ms", at_most=500)


def length(table):
    figures = []
    for times in (1, 10):
        command = ["sh", "-c", f'for i in {"x " * times}; do "$@"; done', "sh", *stock_ghc()]
        figures.append((timed([*RECORD, "--"], command).own_s, last_seen([*RECORD, "--", *command], megabytes)))
    table.row("peak memory, with the symbolizer and mapped files", figures[0][1], "MB", at_most=150)
    table.row("ten times as long: CPU", figures[1][0] / figures[0][0], "x", at_most=10)
    table.row("ten times as long: memory", figures[1][1] / figures[0][1], "x", at_most=2)


def default_memory(table):
    program = compilers.GHC_9_0.shares("-g")
    short, long = (last_seen([GHCPROF, "record", "-F", 19997, "-d", seconds, "--", program, "shares", 100], megabytes)
                   for seconds in (20, 80))
    table.row("a default record: memory for each further sample", (long - short) * 1e6 / (60 * 19997), "B", at_most=5)


def load(table):
    with contextlib.ExitStack() as stack:
        program = compilers.GHC_9_0.shares("-g")
        commands = [stock_ghc(1000)] + [[program, "deepmix", 100]] * (os.cpu_count() - 1)
        pids = ",".join(str(stack.enter_context(started(command, **QUIET)).pid) for command in commands)
        time.sleep(1)
        cost([*RECORD, "-F", 10000, "-d", 5, "-p", pids])
    summary = report_json("r.data")
    lost = summary["lost_by_cause"]
    table.row("at 10 kHz on every core: samples", summary["samples"] / 1000, "k")
    table.row("  lost in a ring or queue", lost["ring_full"] + lost["queue_full"], "", at_most=0)
    table.row("  ticks that the kernel skipped or throttled", 100 * summary["lost"] / summary["samples"], "%")


def others(table):
    spinner = ["sh", "-c", "while :; do :; done"]
    with contextlib.ExitStack() as stack, bpf_statistics():
        for _ in range(os.cpu_count()):
            stack.enter_context(started(spinner))
        ns, count = last_seen([GHCPROF, "record", "-a", "-d", 4, "-f", "json", "-o", os.devnull], bpf_runs)
        table.row("-a: BPF run time in a process that is not Haskell", ns / count / 1000, "us", at_most=0.5)
        with started([*RECORD, "--", "sleep", 3], **QUIET) as tool:
            time.sleep(1)
            before = bpf_runs(tool.pid)[1]
            time.sleep(1.5)
            table.row("a launched command: BPF runs in other processes", bpf_runs(tool.pid)[1] - before, "", at_most=0)
            tool.wait()


def run(table):
    for part in (steady_state, to_flame_graph, edges, length, default_memory, load, others):
        if part.__name__ in os.environ.get("PARTS", part.__name__):
            part(table)
