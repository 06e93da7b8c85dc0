"""What ghcprof reads from a runtime's code agrees with that compiler's own headers, and unwind rules with binutils."""
import random
import re
from pathlib import Path

import pytest

from support import compilers, symbolizer
from support.product import ROOT


@pytest.mark.parametrize("way", [(), ("-threaded", ), ("-debug", ), ("-prof", )],
                         ids=["plain", "threaded", "debug", "prof"])
def test_the_layout_is_the_compilers_own(ghc, way):
    defines = [{
        "-threaded": "-optc-DTHREADED_RTS",
        "-debug": "-optc-DDEBUG",
        "-prof": "-optc-DPROFILING"
    }[flag] for flag in way]
    ghc.run("ghc", "-v0", "-c", *defines, compilers.WORKLOADS / "layout.c", "-o", "layout.o")
    ghc.run("gcc", "-no-pie", "layout.o", "-o", "layout")
    expected = {name: int(value) for name, value in map(str.split, ghc.run("./layout").stdout.splitlines())}
    info = symbolizer.file_info(ghc.shares("-g", *way, strip=True))
    header = (ROOT / "bpf/layout.h").read_text()
    constants = {name: int(value) for name, value in re.findall(r"(\w+) = (\d+),", header)}
    assert info["layout_confirmed"] and info["threaded"] == ("-threaded" in way) and info["version"].startswith(
        ghc.series)
    assert len(expected) > 30 and {name: (constants | info)[name] for name in expected} == expected


def test_unwind_rules_agree_with_readelf():
    libc = Path("/lib/x86_64-linux-gnu/libc.so.6").resolve()
    rows = random.Random(5).sample([
        row for row in symbolizer.frame_rows(libc)
        if re.fullmatch(r"r[sb]p\+\d+", row.frame) and re.fullmatch(r"c-\d+", row.saved["ra"])
    ], 3000)
    for row, rule in zip(rows, symbolizer.rules(libc, [row.start for row in rows])):
        assert rule.frame == row.frame and all(rule.saved[name] == place for name, place in row.saved.items()
                                               if place.startswith("c")), (row, rule)
