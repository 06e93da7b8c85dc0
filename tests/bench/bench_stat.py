"""What ghcprof stat adds to a run, and how often its verdicts are right."""
import json
import statistics

from support import compilers
from support.product import GHCPROF, ghcprof

from .measure import cost

TRIES = 10
RUNS = 20
UNITS = 100
WALL = "run//system//wall_seconds"
ALLOCATED = "run//rts//bytes allocated"


def overhead(table, what, command):
    """Each further run's cost, against a shell loop, and the cost of starting, which is paid once."""
    def measured(runs):
        return cost([GHCPROF, "stat", "-r", runs, "-o", "runs.json", "--", *command]).wall_s

    def alone(runs):
        return cost(["sh", "-c", f'for i in {"x " * runs}; do "$@"; done', "sh", *command]).wall_s
    once = [1000 * (measured(1) - cost(command).wall_s) for _ in range(15)]
    each = [1000 * (measured(RUNS + 1) - measured(1) - alone(RUNS + 1) + alone(1)) / RUNS for _ in range(5)]
    table.row(f"added to each run of {what}", each, "ms", at_most=5)
    table.row("  and once, to start, examine it, save and report", statistics.median(once), "ms")


def verdict(metric, before, after, *flags):
    ghcprof("stat", "--report", "report.json", *flags, "--", *before, "--vs", *after)
    with open("report.json") as file:
        return json.load(file)["comparisons"][0]["metrics"][metric]["verdict"]


def verdict_of_files(before, after):
    for path, command in (("before.json", before), ("after.json", after)):
        ghcprof("stat", "-w", 1, "-r", 10, "-o", path, "--", *command)
    report = json.loads(ghcprof("diff", "before.json", "after.json", "-f", "json").stdout)
    return report["comparisons"][0]["metrics"][WALL]["verdict"]


def run(table):
    program = compilers.GHC_9_0.program(["Work.hs"])
    overhead(table, "true", ["/bin/true"])
    # Without its timer, the runtime does not wait for a tick before it exits.
    overhead(table, "a GHC program", [program, "units", 1, "+RTS", "-V0"])

    def units(count):
        return [program, "units", count]

    def tries(what, wanted, trial, at_least=None):
        table.row(what, sum(trial() == wanted for _ in range(TRIES)), f"of {TRIES}", at_least=at_least)
    same, more = units(UNITS), units(UNITS * 11 // 10)
    tries("against itself: no detectable change in time", "no detectable change", lambda: verdict(WALL, same, same), 9)
    tries("10% more work is found", "higher", lambda: verdict(WALL, same, more), 9)
    tries("1% more allocation is found", "higher", lambda: verdict(ALLOCATED, same, units(UNITS + 1), "-r", 2), TRIES)
    tries("in two files, against itself: no detectable change", "no detectable change",
          lambda: verdict_of_files(same, same))
    tries("in two files, 10% more work is found", "higher", lambda: verdict_of_files(same, more))
