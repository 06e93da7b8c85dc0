"""Which cases of a parametrized test `make test` runs. `make test-full` runs them all."""
import itertools
import zlib

# For each mark, how many parameters must have every combination of their values tried.
STRENGTHS = {"pairwise": 2, "each_value": 1, "one_case": 0}


def covering(cases, strength, name):
    """The positions of a few `cases` in which any `strength` parameters take all the values that they take together.

    A case is a dictionary of parameters. `name` settles ties, so that tests of one matrix try different corners of it.
    """
    combinations = [set(itertools.combinations([(key, repr(case[key])) for key in sorted(case)],
                                               min(strength, len(case)))) for case in cases]
    order = sorted(range(len(cases)), key=lambda position: zlib.crc32(f"{position} {name}".encode()) % 251)
    missing, chosen = set().union(*combinations), set()
    while missing:
        best = max(order, key=lambda position: len(combinations[position] & missing))
        chosen.add(best)
        missing -= combinations[best]
    return chosen


def left_to_the_full_suite(items):
    """Those of pytest's items that a mark of STRENGTHS does without."""
    tests = {}
    for item in items:
        for mark, strength in STRENGTHS.items():
            if item.get_closest_marker(mark) and not item.get_closest_marker("full"):
                tests.setdefault((item.path, item.originalname, strength), []).append(item)
    for (_, name, strength), cases in tests.items():
        chosen = covering([case.callspec.params for case in cases], strength, name)
        yield from (case for position, case in enumerate(cases) if position not in chosen)
