"""The pause, time and memory of ghcprof heap, on a map of 3 and of 30 million objects."""
from support import compilers
from support.heaps import planted
from support.product import GHCPROF, report_json

from .measure import cost, peak_mb

OBJECTS_IN_AN_ENTRY = 3


def measure(objects):
    """Gives the seconds of each run, the JSON of each, and the largest process's megabytes."""
    with planted(compilers.GHC_9_10, "map", objects // OBJECTS_IN_AN_ENTRY) as process:
        command = [GHCPROF, "heap", "-p", process.pid, "-o", "heap.data"]
        runs = [(cost(command).wall_s, report_json("heap.data")) for _ in range(3)]
        return *zip(*runs), peak_mb(command)


def run(table):
    small = table.row("3 million objects", measure(3_000_000)[0], "s")
    seconds, results, megabytes = measure(30_000_000)
    large = table.row("30 million objects", seconds, "s", at_most=8)
    table.row("  against 3 million", large / small, "times", at_most=12)
    used = sum(results[0]["memory"][part] for part in ("live", "garbage", "nursery", "pinned_waste"))
    table.row("  pause for each GB in use", (each["pause_seconds"] / used * 1e9 for each in results), "s", at_most=0.4)
    table.row("  memory for each object, beside the copy", (megabytes * 1e6 - used) / results[0]["live_objects"],
              "bytes", at_most=28)
