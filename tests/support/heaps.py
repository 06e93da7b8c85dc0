"""Running Leaks.hs, and taking snapshots of heaps."""
import contextlib
import subprocess
from collections import Counter

from . import compilers
from .product import Stacks, ghcprof, report_json
from .recording import started


def leaks(ghc, *flags, strip=False):
    """Threaded on 9.10 and plain on the others, unless `flags` say more."""
    threaded = ("-threaded",) if ghc == compilers.GHC_9_10 else ()
    return ghc.program(["Leaks.hs"], ghc.name_flags[-1], *threaded, *flags, strip=strip)


def live_bytes(process):
    """The runtime's own count, once the program has built its heap."""
    return int(next(line for line in process.stdout if line.startswith("live ")).split()[1])


@contextlib.contextmanager
def planted(ghc, kind, size, *rts_flags, program=None):
    with started(ghc.command(program or leaks(ghc), kind, size, "+RTS", *rts_flags), stdin=subprocess.PIPE) as process:
        process.live_bytes = live_bytes(process)
        yield process


def snapshot(*target, path="heap.data"):
    """The JSON of a snapshot, in which everything was read and the sums agree."""
    ghcprof("heap", "-o", path, *target)
    found = report_json(path)
    assert found["unknown_objects"] == 0
    assert found["total"] == found["live_bytes"] == found["memory"]["live"]
    assert sum(found["memory"].values()) - found["absent_bytes"] == found["resident_bytes"]
    return found


def as_the_runtime_counts(found):
    return found["live_bytes"] + found["memory"]["pinned_waste"]


def bytes_by_class(path="heap.data"):
    sums = Counter()
    for stack, count in Stacks.of(path).items():
        sums[stack[-1]] += count
    return sums
