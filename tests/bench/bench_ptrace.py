"""What the ptrace sampler takes from its target. The target is off its CPU meanwhile, so this goes by the clock."""
import os
import re
import statistics

from support import compilers
from support.product import GHCPROF, report_json

from .measure import cost
from .watch import stock_ghc, timed

ROUNDS = int(os.environ.get("ROUNDS", 5))
HIGH_HZ, SECONDS = 3989, 2


def profiler(*flags):
    return [GHCPROF, "record", "--sampler", "ptrace", "-o", "r.data", *flags, "--"]


def lost_share(prefix, idle_threads):
    program = compilers.GHC_9_0.program(["Interrupted.hs", "interrupted.c"], "-g")
    lost, whole = re.search(r"lost (\S+) of (\S+)", cost([*prefix, program, SECONDS, idle_threads]).output).groups()
    return float(lost) / float(whole)


def lost_beyond_usual(idle_threads, *flags):
    """The share of its time, and the microseconds a sample. Collections hold the steps up without ghcprof too."""
    usual = lost_share([], idle_threads)
    share = (lost_share(profiler(*flags), idle_threads) - usual) / (1 - usual)
    return share, 1e6 * share * SECONDS / report_json("r.data", "--since", "+0.5s")["samples"]


def measure_steps(table):
    for idle_threads in (0, 1000):
        beside = f"beside {idle_threads:,} idle threads" if idle_threads else "alone"
        dense = [lost_beyond_usual(idle_threads, "-F", HIGH_HZ) for _ in range(ROUNDS)]
        table.row(f"a thread {beside}: taken from it, a sample", (us for _, us in dense), "us", at_most=35)
        usual = [lost_beyond_usual(idle_threads) for _ in range(ROUNDS)]
        table.row("  at the default rate: a sample", (us for _, us in usual), "us", at_most=35)
        table.row("  at the default rate: slower by", (100 * share for share, _ in usual), "%", at_most=2)


def measure_own_cpu(table):
    """The difference between a long and a short run leaves out the start and the end."""
    program = compilers.GHC_9_0.program(["Interrupted.hs", "interrupted.c"], "-g")

    def percent(idle_threads):
        short, long = (timed(profiler(), [program, seconds, idle_threads]).own_s for seconds in (0.5, 0.5 + SECONDS))
        return 100 * (long - short) / SECONDS
    rounds = [(percent(0), percent(1000)) for _ in range(ROUNDS)]
    table.row("ghcprof's own CPU at the default rate", (alone for alone, _ in rounds), "%")
    table.row("  more beside 1,000 idle threads", (crowded - alone for alone, crowded in rounds), "%", at_most=0.5)


def measure_ghc(table):
    command = ["bash", "-c", 'TIMEFORMAT="took %R"; time "$@"', "bash", *stock_ghc()]

    def seconds(prefix):
        return float(re.search(r"took (\S+)", cost([*prefix, *command]).output)[1])
    taken = []
    for _ in range(ROUNDS):
        before, sampled, after = seconds([]), seconds(profiler("-F", HIGH_HZ)), seconds([])
        taken.append(1e6 * (sampled - statistics.mean([before, after])) / report_json("r.data")["samples"])
    table.row("stock ghc, with its build tags: taken from it, a sample", taken, "us", at_most=35)


def run(table):
    for measure in (measure_steps, measure_own_cpu, measure_ghc):
        if measure.__name__.removeprefix("measure_") in os.environ.get("WORKLOADS", measure.__name__):
            measure(table)
