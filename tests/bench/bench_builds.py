"""What the build tags add to a sample in BPF, and how much of a slow declaration's cost they name."""
import os
from collections import Counter
from dataclasses import replace
from itertools import permutations
from statistics import median

from support import builds, compilers
from support.builds import UNKNOWN, by
from support.recording import launch

from .bench_owners import bpf_us
from .watch import bpf_statistics

ROUNDS = int(os.environ.get("ROUNDS", 5))
CULPRIT_ROUNDS = 3


def measure_cost(table):
    ghc = compilers.GHC_9_10
    builds.DERIVED.write()
    for name, command, limit in (("stock ghc", builds.DERIVED.command(ghc), 2),
                                 ("another program", ghc.command(ghc.shares("-g"), "shares"), 0.1)):
        with bpf_statistics():
            pairs = [(bpf_us(command, "--no-build-tags"), bpf_us(command)) for _ in range(ROUNDS)]
        table.row(f"{name}: BPF time without", median(without for without, _ in pairs), "us")
        table.row("  the tags add", (tagged - without for without, tagged in pairs), "us", at_most=limit)


def measure_culprit(table, ghc, culprit):
    """The other declarations have costs of their own, which the run without the slow one shows."""
    found = [Counter(), Counter()]
    for present in (False, True) * CULPRIT_ROUNDS:
        culprit.write(present)
        found[present] += by(launch(culprit.command(ghc)).path, "declaration")
    without, whole = found
    own = [counts[culprit.declaration] + counts["~" + culprit.declaration] for counts in found]
    others = [counts.total() - counts[UNKNOWN] - count for counts, count in zip(found, own)]
    saved = whole.total() - without.total()
    table.row(f"GHC {ghc}, {culprit}: named, of what removing it saves", 100 * own[1] / saved, "%", at_least=70)
    table.row("  without what is inferred", 100 * whole[culprit.declaration] / saved, "%")
    table.row("  samples that it adds to other declarations", 100 * (others[1] - others[0]) / whole.total(), "%",
              at_most=2)


def measure_pair(table, ghc):
    """With two slow declarations in a module, each must get its own part of what is inferred."""
    for culprit, other in permutations((builds.DERIVED, builds.INLINED)):
        beside = replace(culprit, name=f"{culprit} beside {other}", flags=culprit.flags + other.flags,
                         prelude="\n".join((culprit.prelude, other.prelude, other.text)))
        measure_culprit(table, ghc, beside)


def run(table):
    measure_cost(table)
    for ghc in compilers.ALL:
        for culprit in builds.CULPRITS:
            measure_culprit(table, ghc, culprit)
        measure_pair(table, ghc)
