"""What the vital signs and -e pause cost the target, in runs that are interleaved by the scheduler."""
import os

from support import compilers
from support.pauses import pauses_program
from support.product import GHCPROF

from .watch import stock_ghc, together

ROUNDS = int(os.environ.get("ROUNDS", 7))


def recording(*flags):
    return [GHCPROF, "record", *flags, "-o", "r.data", "--"]


def slowdowns(command, profilers):
    """In percent, a list for each profiler."""
    contenders = {"none": ([], command), **{name: (profiler, command) for name, profiler in profilers.items()}}
    results = [together(contenders) for _ in range(ROUNDS)]
    return {name: [100 * (runs[name].target_s / runs["none"].target_s - 1) for runs in results] for name in profilers}


def run(table):
    # At one tick a second, nothing is left but the readings.
    found = slowdowns(stock_ghc(), {"again": [], "vitals": recording("-F", 1), "pause": recording("-e", "pause"),
                                    "both": recording("-e", "cpu,pause"), "cpu": recording()})
    table.row("stock ghc, against itself: slower by", found["again"], "%")
    table.row("  the vital signs, with a tick a second", found["vitals"], "%", at_most=max(map(abs, found["again"])))
    table.row("  -e pause", found["pause"], "%", at_most=2)
    table.row("  -e cpu", found["cpu"], "%")
    table.row("  -e cpu,pause", found["both"], "%")
    ghc = compilers.GHC_9_10
    often = ghc.command(pauses_program(ghc, "-threaded"), "none", 30, "+RTS", "-A128k")
    table.row("a program with a nursery of 128 kB, -e pause: slower by",
              slowdowns(often, {"pause": recording("-e", "pause")})["pause"], "%")
