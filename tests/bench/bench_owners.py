"""What looking in the heap for owners adds to a sample's time in BPF, which the target pays."""
from statistics import median

from support import compilers
from support.owners import INTERPRETER
from support.product import GHCPROF

from .watch import bpf_runs, bpf_statistics, last_seen, stock_ghc

ROUNDS = 5


def bpf_us(command, *flags):
    ns, count = last_seen([GHCPROF, "record", "-o", "r.data", *flags, "--", *command], bpf_runs)
    return ns / count / 1000


def run(table):
    ghc = compilers.GHC_9_10
    workloads = {"an mtl interpreter": ghc.command(INTERPRETER.build(ghc)), "stock ghc": stock_ghc(100)}
    for name, command in workloads.items():
        with bpf_statistics():
            pairs = [(bpf_us(command, "--no-closures"), bpf_us(command)) for _ in range(ROUNDS)]
        table.row(f"{name}: BPF time without", median(without for without, _ in pairs), "us")
        table.row("  finding owners adds", (found - without for without, found in pairs), "us", at_most=1.5)
