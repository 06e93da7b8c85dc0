"""What ghcprof reads from a runtime's code agrees with that compiler's own headers."""
import re

import pytest

from support import compilers, symbolizer
from support.product import ROOT


@pytest.mark.each_value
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
