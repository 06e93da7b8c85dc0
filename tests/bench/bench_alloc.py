"""What allocation profiles and annotate cost."""
from support import compilers
from support.product import GHCPROF

from .measure import cost
from .watch import stock_ghc, together

ROUNDS = 5
RECORD = [GHCPROF, "record", "-o", "r.data"]


def added(table, what, command, base, flags, at_most):
    pairs = [together({"before": (base, command), "after": ([*RECORD, *flags, "--"], command)}).values()
             for _ in range(ROUNDS)]
    table.row(what, (100 * (after.target_s / before.target_s - 1) for before, after in pairs), "%", at_most=at_most)
    table.row("  ghcprof's own CPU adds",
              (100 * (after.own_s - before.own_s) / before.target_s for before, after in pairs), "%")


def run(table):
    periodic = [compilers.GHC_9_0.program(["Allocating.hs"], "-g"), "periodic", 100000]
    added(table, "--alloc-every 1M slows the periodic loop by", periodic, [], ["-e", "alloc", "--alloc-every", "1M"],
          10)
    added(table, "the probes alone slow it by", periodic, [], ["-e", "alloc", "--no-watchpoints"], None)
    added(table, "the default interval slows it by", periodic, [], ["-e", "alloc"], 5)
    large = [compilers.GHC_9_0.program(["Large.hs"], "-g")]
    added(table, "-e alloc slows a loop of large objects by", large, [], ["-e", "alloc"], 10)
    ptrace = ["--sampler", "ptrace"]
    added(table, "  and under ptrace, beyond -e cpu, by", large, [*RECORD, *ptrace, "--"], ["-e", "alloc", *ptrace], 10)
    storm = [compilers.GHC_9_0.program(["Buffers.hs"], "-g"), "storm", 100000]
    added(table, "-e alloc slows a loop with a collection for each object by", storm, [], ["-e", "alloc"], 10)
    added(table, "-e cpu,alloc slows stock ghc, beyond -e cpu, by", stock_ghc(), [*RECORD, "--"], ["-e", "cpu,alloc"],
          3)
    cost([*RECORD, "--", *stock_ghc()])
    for flags in ([], ["--asm"]):
        table.row(" ".join(["annotate editDistance", *flags]),
                  (cost([GHCPROF, "annotate", "editDistance", "-i", "r.data", *flags]).wall_s for _ in range(5)), "s",
                  at_most=1)
