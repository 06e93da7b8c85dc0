"""The workload Pauses, and what a runtime says of its own collections."""
import re


def pauses_program(ghc, *flags, strip=False):
    eventlog = ["-eventlog"] if ghc.series == "9.0" else []
    # The last -with-rtsopts takes the place of -T.
    return ghc.program(["Pauses.hs", "spin.c"], "-g", "-with-rtsopts=-A1m", *eventlog, *flags, strip=strip)


def collections_by_generation(statistics):
    return [int(count) for count in re.findall(r"^ +Gen +\d+ +(\d+) colls", statistics, re.M)]
