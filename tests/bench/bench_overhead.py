"""What ghcprof, perf and -prof cost, in interleaved runs."""
import os
import statistics

from support import compilers
from support.product import GHCPROF

from .watch import bpf_runs, bpf_statistics, last_seen, stock_ghc, timed

ROUNDS = int(os.environ.get("ROUNDS", 5))
HIGH_HZ, USUAL_HZ = 19997, 997
GHC = compilers.GHC_9_10


def profilers(rate):
    perf = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", rate, "-o", "perf.data"]
    return {"perf": [*perf, "--"], "perf -g": [*perf, "-g", "--"], "perf dwarf": [*perf, "--call-graph", "dwarf", "--"],
            "ghcprof": [GHCPROF, "record", "-F", rate, "-o", "r.data", "--"]}


def workloads():
    """Each with its -prof build, if there can be one."""
    plain, profiled = GHC.shares("-g"), GHC.shares("-prof", "-fprof-late")
    for scenario in ("shares", "deepmix"):
        yield scenario, GHC.command(plain, scenario), GHC.command(profiled, scenario, "+RTS", "-p")
    yield "stock ghc", stock_ghc(), None
    yield "pandoc", compilers.pandoc_command(), None


def interleaved(command, tools, profiled):
    """Each round starts with another contender."""
    contenders = [("none", [], command), *((name, tool, command) for name, tool in tools.items())]
    contenders += [("-prof", [], profiled)] if profiled else []
    runs = {name: [] for name, _, _ in contenders}
    for number in range(ROUNDS):
        turn = number % len(contenders)
        for name, tool, what in contenders[turn:] + contenders[:turn]:
            runs[name].append(timed(tool, what))
            for path in ("perf.data", "perf.data.old"):
                if os.path.exists(path):
                    os.remove(path)
    return runs


def measure(table, workload, command, profiled):
    runs = interleaved(command, profilers(HIGH_HZ), profiled)
    alone = statistics.median(run.target_s for run in runs["none"])
    table.row(f"{workload}: CPU time alone", (run.target_s for run in runs["none"]), "s")
    taken = {name: table.row(f"  {name}: taken from the target, a sample",
                             (1e6 * (run.target_s - alone) / (run.target_s * HIGH_HZ) for run in runs[name]), "us")
             for name in profilers(HIGH_HZ)}
    if workload in ("shares", "stock ghc"):
        rival, limit = ("perf", 1.25) if workload == "shares" else ("perf dwarf", 1)
        table.row(f"  ghcprof against {rival}", taken["ghcprof"] / taken[rival], "x", at_most=limit)
    if profiled:
        table.row("  -prof -fprof-late: slower by", (100 * (run.target_s / alone - 1) for run in runs["-prof"]), "%")
    with bpf_statistics():
        times = [last_seen([*profilers(USUAL_HZ)["ghcprof"], *command], bpf_runs) for _ in range(3)]
    table.row("  ghcprof: BPF run time, a sample at 997 Hz", (ns / count / 1000 for ns, count in times), "us",
              at_most={"shares": 2, "stock ghc": 4}.get(workload))

    runs = interleaved(command, {name: profilers(USUAL_HZ)[name] for name in ("perf", "ghcprof")}, None)
    alone = statistics.median(run.target_s for run in runs["none"])
    for name in ("perf", "ghcprof"):
        table.row(f"  {name} at 997 Hz: the target slower by", (100 * (run.target_s / alone - 1) for run in runs[name]),
                  "%", at_most=5 if (workload, name) == ("deepmix", "ghcprof") else None)
        table.row(f"  {name} at 997 Hz: its own CPU, with start and end", (1000 * run.own_s for run in runs[name]),
                  "ms")


def run(table):
    for workload, command, profiled in workloads():
        if workload.split()[-1] in os.environ.get("WORKLOADS", workload):
            measure(table, workload, command, profiled)
