"""What ten times the folded input costs. The stacks are random, so that no line shares work with another."""
import os
import random

from support.product import GHCPROF

from .measure import cost

FORMATS = ["summary", "tree", "folded", "html", "pprof"]


def write(path, lines, functions):
    rng = random.Random(1)
    names = [f"Module{index % 97}.function{index}" for index in range(functions)]
    with open(path, "w") as file:
        for _ in range(lines):
            print(";".join(rng.choices(names, k=rng.randrange(5, 30))), rng.randrange(1, 100), file=file)


def seconds(path, form):
    return min(cost([GHCPROF, "report", path, "-f", form, "-o", os.devnull]).cpu_s for _ in range(2))


def run(table):
    for what, few, many in (("of 5,000 functions", 5000, 5000), ("and of functions, to 800,000", 80000, 800000)):
        write("small", 20000, few)
        write("large", 200000, many)
        times = [(seconds("small", form), seconds("large", form)) for form in FORMATS]
        table.row(f"ten times the lines, {what}: the worst format", max(large / small for small, large in times), "x",
                  at_most=11)
        table.row("  200,000 lines", (large for _, large in times), "s")
