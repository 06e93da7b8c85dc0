"""What following the advice of each finding gains. Each gain is large enough to show in one pair of runs."""
from support import compilers
from support.findings import FAULTS

from .measure import cost, peak_mb


def run(table):
    for ghc in compilers.ALL:
        for fault in FAULTS:
            before, after = fault.run.command(ghc), fault.mended.command(ghc)
            if fault.kind == "growing_heap":
                table.row(f"GHC {ghc}, {fault}: less memory", peak_mb(before) / peak_mb(after), "times", at_least=1.2)
            else:
                table.row(f"GHC {ghc}, {fault}: faster", cost(before).wall_s / cost(after).wall_s, "times",
                          at_least=1.2)
