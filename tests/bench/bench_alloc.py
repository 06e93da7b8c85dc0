"""What allocation profiles and annotate cost."""
import statistics

from support import compilers
from support.product import GHCPROF

from .measure import cost
from .watch import stock_ghc, timed

ROUNDS = 7
RECORD = [GHCPROF, "record", "-o", "r.data"]


def added(table, what, command, base, flags, at_most):
    pairs = [(timed(base, command), timed([*RECORD, *flags, "--"], command)) for _ in range(ROUNDS)]
    before = statistics.median(run.target_s for run, _ in pairs)
    table.row(what, (100 * (run.target_s / before - 1) for _, run in pairs), "%", at_most=at_most)
    table.row("  ghcprof's own CPU adds", (100 * (run.own_s - other.own_s) / before for other, run in pairs), "%")


def run(table):
    periodic = [compilers.GHC_9_0.program(["Allocating.hs"], "-g"), "periodic", 100000]
    added(table, "--alloc-every 1M slows the periodic loop by", periodic, [], ["-e", "alloc", "--alloc-every", "1M"],
          10)
    added(table, "the probes alone slow it by", periodic, [], ["-e", "alloc", "--no-watchpoints"], None)
    added(table, "the default interval slows it by", periodic, [], ["-e", "alloc"], None)
    added(table, "-e cpu,alloc slows stock ghc, beyond -e cpu, by", stock_ghc(), [*RECORD, "--"], ["-e", "cpu,alloc"],
          3)
    for flags in ([], ["--asm"]):
        table.row(" ".join(["annotate editDistance", *flags]),
                  (cost([GHCPROF, "annotate", "editDistance", "-i", "r.data", *flags]).wall_s for _ in range(5)), "s",
                  at_most=1)
