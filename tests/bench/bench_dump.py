"""How long dump takes and pauses, and what -e wall costs, with many threads."""
import json
import subprocess

from support import compilers
from support.product import GHCPROF
from support.recording import started

from .measure import cost


def run(table):
    ghc = compilers.GHC_9_10
    program = ghc.program(["Waiting.hs"], "-finfo-table-map", "-threaded")
    with started(ghc.command(program, "crowd", 10000), stdin=subprocess.PIPE) as target:
        list(iter(target.stdout.readline, "ready\n"))
        runs = [cost([GHCPROF, "dump", "-p", target.pid, "-f", "json"]) for _ in range(15)]
        table.row("dump of 10,000 threads", (each.wall_s for each in runs), "s", at_most=1)
        table.row("  its longest pause", (1000 * json.loads(each.output)["longest_pause_seconds"] for each in runs),
                  "ms", at_most=100)
        wall = cost([GHCPROF, "record", "-e", "wall", "-d", 10, "-p", target.pid, "-o", "r.data"])
        table.row("-e wall on them: ghcprof's CPU", 100 * wall.cpu_s / wall.wall_s, "%")
    with started(ghc.command(program, "crowd", 100000), stdin=subprocess.PIPE) as target:
        list(iter(target.stdout.readline, "ready\n"))
        runs = [cost([GHCPROF, "dump", "-p", target.pid, "-f", "json"]) for _ in range(5)]
        table.row("dump of 100,000 threads", (each.wall_s for each in runs), "s")
        table.row("  its longest pause", (1000 * json.loads(each.output)["longest_pause_seconds"] for each in runs),
                  "ms", at_most=100)
