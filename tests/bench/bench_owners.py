"""Whether planted culprits are found, and what looking in the heap for owners adds to a sample in BPF."""
from statistics import median

from support import compilers
from support.owners import INTERPRETER, PLANTED
from support.product import GHCPROF

from .watch import bpf_runs, bpf_statistics, last_seen, stock_ghc

ROUNDS = 5


def bpf_us(command, *flags):
    ns, count = last_seen([GHCPROF, "record", "-o", "r.data", *flags, "--", *command], bpf_runs)
    return ns / count / 1000


def run(table):
    ghc = compilers.GHC_9_10
    workloads = {"an mtl interpreter": ghc.command(INTERPRETER.build(ghc)), "stock ghc": stock_ghc(100),
                 "shares": ghc.command(ghc.shares("-g"), "shares")}
    for name, command in workloads.items():
        with bpf_statistics():
            pairs = [(bpf_us(command, "--no-closures"), bpf_us(command)) for _ in range(ROUNDS)]
        table.row(f"{name}: BPF time without", median(without for without, _ in pairs), "us")
        table.row("  finding owners adds", (found - without for without, found in pairs), "us", at_most=1.5)

    for ghc in compilers.ALL:
        right = 0
        for program in PLANTED:
            owners, saved = program.measure(ghc)
            share = owners.get(program.culprit, (0, 0))[0]
            right += next(iter(owners)) == program.culprit and abs(share - saved) <= 0.1
            table.row(f"GHC {ghc}, {program}: removing {program.culprit} saves", 100 * saved, "%")
            table.row("  it is charged", 100 * share, "%")
            table.row("  the most that another function gets by inference",
                      100 * max(inferred for name, (_, inferred) in owners.items() if name != program.culprit), "%",
                      at_most=10)
        table.row(f"GHC {ghc}: culprits that come first, within 10 points", right, "", at_least=10)
