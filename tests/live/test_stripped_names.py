"""What is said of a bare stripped program, against its linker map and the symbols that it had."""
import bisect
import re
from collections import Counter, namedtuple
from pathlib import Path

import pytest

from support import compilers, pprof
from support.product import report_json, run
from support.recording import DENSE, launch
from support.symbolizer import symbols

MAP = "-optl-Wl,-Map=link.map"
Symbol = namedtuple("Symbol", "start size name")
Member = namedtuple("Member", "start file modules")
# The first is assembly inside a C function of a longer name. The second is inlined in a runtime without threads.
SAME_CODE = {("StgRun", "StgRunIsImplementedInAssembler"), ("schedule", "scheduleWaitThread")}


def holder(things, address):
    return things[bisect.bisect(things, address, key=lambda thing: thing.start) - 1]


class Linked:
    """The symbols of a program, and the object files that its code came from."""

    def __init__(self, program):
        lines = map(str.split, run(["nm", "-S", program]).stdout.splitlines())
        self.symbols = sorted(Symbol(int(words[0], 16), int(words[1], 16), words[3].split(".")[0])
                              for words in lines if len(words) == 4 and words[2] in "tTW")
        pieces = re.findall(r"^ \.text\S*\s+0x(\w+) +0x(\w+) (\S+)", (program.parent / "link.map").read_text(), re.M)
        self.members = []
        for start, file in sorted((int(at, 16), file) for at, size, file in pieces if int(size, 16) and int(at, 16)):
            if not self.members or self.members[-1].file != file:
                self.members.append(Member(start, file, set()))
        for symbol in self.symbols:
            if module := re.match(r"(?:[a-z][^_]*_)?([A-Z][^_]*)_.*_info$", symbol.name):
                holder(self.members, symbol.start).modules.add(module[1].replace("zi", ".").replace("ZZ", "Z"))

    def is_runtime(self, address):
        return "libHSrts" in holder(self.members, address).file

    def package(self, address):
        archive = re.search(r"libHS([A-Za-z-]+?)-\d[^/]*$", holder(self.members, address).file)
        return archive[1] if archive else "main"

    def wrong_names(self, found):
        pairs = {(name["raw"], holder(self.symbols, address).name)
                 for address, name in found.items() if name["named"] and not name["name"].startswith("[")}
        return {pair for pair in pairs if pair[0] != pair[1]} - SAME_CODE


def share(what, counts, wanted):
    result = sum(count for address, count in counts.items() if wanted(address)) / counts.total()
    print(f"{what}: {100 * result:.1f}% of {counts.total()} samples")
    return result


def only(counts, wanted):
    return Counter({address: count for address, count in counts.items() if wanted(address)})


@pytest.mark.one_case
@pytest.mark.parametrize("flags", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_modules_are_right_and_the_runtime_has_names(ghc, flags):
    ghc.install("libghc-aeson-dev", "libghc-attoparsec-dev")
    program = ghc.program(["Mixed.hs"], MAP, *flags)
    run(["strip", program, "-o", "stripped"])
    counts = pprof.leaf_addresses(pprof.export(launch(ghc.command("./stripped", 150), *DENSE).path), "stripped")
    linked, found = Linked(program), symbols("stripped", counts)

    runtime = only(counts, linked.is_runtime)
    assert runtime.total() > 500 and share("runtime named", runtime, lambda address: found[address]["named"]) >= 0.9
    assert not linked.wrong_names({address: found[address] for address in runtime})

    haskell = only(counts, lambda address: address not in runtime and holder(linked.members, address).modules)
    guessed = only(haskell, lambda address: (found[address]["module"] or "").startswith("~"))
    assert share("with a module", haskell, lambda address: found[address]["module"]) >= 0.3
    assert share("right package", haskell, lambda address:
                 (found[address]["package"] or "").lstrip("~") == linked.package(address)) >= 0.9
    assert guessed.total() > 500
    assert share("right module", guessed, lambda address:
                 found[address]["module"][1:] in holder(linked.members, address).modules) >= 0.9
    assert all(found[address]["name"].startswith(found[address]["package"] + ":<")
               for address in haskell if found[address]["package"] and not found[address]["module"])


@pytest.mark.each_value
@pytest.mark.parametrize("table", [True, False], ids=["as linked", "no table of exports"])
@pytest.mark.parametrize("flags", [(), ("-threaded",), ("-threaded", "-prof")], ids=["plain", "threaded", "profiling"])
def test_no_routine_of_the_runtime_has_the_name_of_another(ghc, flags, table):
    program = ghc.program(["Idle.hs"], MAP, *flags)
    run(["strip", program, "-o", "stripped"])
    if not table:
        Path("stripped").write_bytes(Path("stripped").read_bytes().replace(b"stg_ap_pp_fast\0", b"not_this_table\0"))
    linked = Linked(program)
    found = symbols("stripped", [address for start, size, _ in linked.symbols if size and linked.is_runtime(start)
                                 for address in (start, start + size - 1)])
    assert not linked.wrong_names(found)
    assert {"stg_upd_frame", "stg_ap_pp_fast", "stg_ap_p", "stg_sel_3_upd", "stg_gc_noregs", "stg_BLACKHOLE",
            "stg_catch#", "stg_newByteArray#", "threadPaused", "todo_block_full",
            "scavenge_loop"} <= {name["name"] for name in found.values()}


@pytest.mark.full
@pytest.mark.parametrize("version", compilers.PANDOC_BY_GHC)
def test_the_runtime_of_pandoc_has_names(version):
    """No rule was written for these builds."""
    pandoc = compilers.PANDOC_BY_GHC[version]
    if not pandoc.exists():
        pytest.skip("tests/tools/set-up-compilers needs micromamba, mamba or conda to fetch this build")
    rows = report_json(launch(compilers.pandoc_command(500, pandoc, "big.tex"), *DENSE).path, "--limit", 0)["functions"]
    runtime = Counter({row["name"]: row["self_samples"] for row in rows if row["package"] == "rts"})
    assert share("runtime named", runtime, lambda name: "<0x" not in name) >= 0.9 and runtime["stg_upd_frame"]
    assert sum(row["self_samples"] for row in rows if "MediaWiki" in row["name"]) < 0.005 * runtime.total()
