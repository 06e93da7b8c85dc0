"""What following the advice of each finding gains."""
from support import compilers
from support.findings import FAULTS

from .measure import cost, peak_mb

ROUNDS = 3


def run(table):
    for ghc in compilers.ALL:
        for fault in FAULTS:
            before, after = fault.run.command(ghc), fault.mended.command(ghc)
            if fault.kind == "growing_heap":
                table.row(f"GHC {ghc}, {fault}: less memory", peak_mb(before) / peak_mb(after), "times", at_least=1.2)
            else:
                table.row(f"GHC {ghc}, {fault}: faster", (cost(before).wall_s / cost(after).wall_s
                                                          for _ in range(ROUNDS)), "times", at_least=1.2)
