"""What ghcprof, perf and -prof cost, in runs that are interleaved by the scheduler."""
import os

from support import compilers
from support.product import GHCPROF

from .watch import bpf_runs, bpf_statistics, last_seen, stock_ghc, together

ROUNDS = int(os.environ.get("ROUNDS", 5))
HIGH_HZ, USUAL_HZ = 19997, 997
GHC = compilers.GHC_9_10
AGAINST_FLAT_PERF = {"shares": 1.2, "200 frames": 1.2, "2000 frames": 1.2, "stock ghc": 1.5}


def profilers(rate):
    perf = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", rate, "-o", "perf.data"]
    return {"perf": [*perf, "--"], "perf -g": [*perf, "-g", "--"], "perf dwarf": [*perf, "--call-graph", "dwarf", "--"],
            "ghcprof": [GHCPROF, "record", "-F", rate, "-o", "r.data", "--"]}


def workloads():
    """Each with its -prof build, if there can be one."""
    plain, profiled = GHC.shares("-g"), GHC.shares("-prof", "-fprof-late")
    for scenario in ("shares", "deepmix"):
        yield scenario, GHC.command(plain, scenario), GHC.command(profiled, scenario, "+RTS", "-p")
    for depth in (200, 2000):
        yield f"{depth} frames", GHC.command(GHC.program(["Frames.hs"], "-g"), depth), None
    yield "stock ghc", stock_ghc(), None
    yield "pandoc", compilers.pandoc_command(), None


def rounds(command, tools, profiled=None):
    contenders = {"none": ([], command), **{name: (tool, command) for name, tool in tools.items()}}
    return [together(contenders | ({"-prof": ([], profiled)} if profiled else {})) for _ in range(ROUNDS)]


def slowdowns(results, name):
    return [runs[name].target_s / runs["none"].target_s for runs in results]


def measure(table, workload, command, profiled):
    results = rounds(command, profilers(HIGH_HZ), profiled)
    table.row(f"{workload}: CPU time without a profiler", (runs["none"].target_s for runs in results), "s")
    taken = {name: table.row(f"  {name}: taken from the target, a sample",
                             (1e6 * (1 - 1 / ratio) / HIGH_HZ for ratio in slowdowns(results, name)), "us")
             for name in profilers(HIGH_HZ)}
    table.row("  ghcprof against flat perf", taken["ghcprof"] / taken["perf"], "x",
              at_most=AGAINST_FLAT_PERF.get(workload))
    if workload == "stock ghc":
        table.row("  ghcprof against perf dwarf", taken["ghcprof"] / taken["perf dwarf"], "x", at_most=1)
    if profiled:
        table.row("  -prof -fprof-late: slower by", (100 * (ratio - 1) for ratio in slowdowns(results, "-prof")), "%")
    with bpf_statistics():
        times = [last_seen([*profilers(USUAL_HZ)["ghcprof"], *command], bpf_runs) for _ in range(3)]
    table.row("  ghcprof: BPF run time, a sample at 997 Hz", (ns / count / 1000 for ns, count in times), "us",
              at_most={"shares": 2, "stock ghc": 4}.get(workload))

    results = rounds(command, {name: profilers(USUAL_HZ)[name] for name in ("perf", "ghcprof")})
    for name in ("perf", "ghcprof"):
        table.row(f"  {name} at 997 Hz: the target slower by",
                  (100 * (ratio - 1) for ratio in slowdowns(results, name)), "%",
                  at_most=5 if (workload, name) == ("deepmix", "ghcprof") else None)
        table.row(f"  {name} at 997 Hz: its own CPU, with start and end", (1000 * runs[name].own_s for runs in results),
                  "ms")


def measure_starts(table):
    """Most of these samples are in the kernel, and are the first of their process."""
    command = [*profilers(USUAL_HZ)["ghcprof"], "bash", "-c", "for i in {1..3000}; do /bin/true; done"]
    with bpf_statistics():
        times = [last_seen(command, bpf_runs) for _ in range(ROUNDS)]
    table.row("processes that have just started: BPF run time, a sample", (ns / count / 1000 for ns, count in times),
              "us", at_most=8)


def run(table):
    if "starts" in os.environ.get("WORKLOADS", "starts"):
        measure_starts(table)
    for workload, command, profiled in workloads():
        if workload.split()[-1] in os.environ.get("WORKLOADS", workload):
            measure(table, workload, command, profiled)
