"""A name without a mark is one that the module's source has, and is that of the function whose code it is."""
import os
import random
import re
import shutil
from collections import Counter

import pytest

from support import compilers, pprof
from support.libraries import FINGERTREE, HAXML, JSON, WARP
from support.product import report_json, run
from support.recording import DENSE, launch
from support.symbolizer import sure, symbols
from support.written import Source, Sources, assert_written_code_is_unmarked

IPE = ("-finfo-table-map", "-fdistinct-constructor-tables")
INLINED = compilers.WORKLOADS / "Inlined.hs"
LLVM = {"9.0": ["llvm-13"], "9.6": ["llvm-18"], "9.10": ["llvm-21", "clang-21"]}


def name_flags(ghc):
    return IPE if ghc.has_ipe else ("-g",)


def own_symbols(program):
    return [symbol for symbol in symbols(program).values() if symbol["module"] == "Main"]


def line_of(text):
    return next(number for number, line in enumerate(INLINED.read_text().splitlines(), 1) if text in line)


def test_the_judge_refuses_what_the_source_lacks():
    source = Source(INLINED)
    assert all(map(source.has, ["wordFreq", "http1", "region", "show{instance Show Order}", "show{ShowOrder}"]))
    assert not any(map(source.has, ["wordFreq.go", "http2", "insertWith", "drop", "show{ShowOrder7}",
                                    "show{instance Show Int8}", "$wprice", "price1"]))


@pytest.mark.parametrize("ghc", [pytest.param(ghc, marks=[] if ghc == compilers.GHC_9_10 else [pytest.mark.full])
                                 for ghc in compilers.ALL], ids=str)
def test_a_librarys_loop_has_the_name_of_the_function_that_uses_it(ghc):
    own, source = own_symbols(ghc.program([INLINED], *name_flags(ghc))), Source(INLINED)
    names = {symbol["name"].removeprefix("Main.") for symbol in own if sure(symbol)}
    assert {name for name in names if not source.has(name)} == set()
    assert {"wordFreq", "price", "http1", "mean", "show{instance Show Order}"} <= names
    assert {symbol["name"] for symbol in own if re.search(r"\$sgo", symbol["raw"])} == {"Main.wordFreq"}
    if ghc.has_ipe:
        assert {symbol["name"] for symbol in own if "unsafeDrop" in symbol["raw"]} == {"Main.median"}


@pytest.mark.parametrize("ghc", [compilers.GHC_9_0, compilers.GHC_9_10], ids=str)
def test_an_inlined_function_has_its_own_frames(ghc):
    """Nearly all the time is in the sort that median waits for."""
    recording = launch(ghc.command(ghc.program([INLINED], *name_flags(ghc))), *DENSE)

    def total(name, *options):
        rows = report_json(recording.path, "--limit", 0, *options)["functions"]
        return sum(row["total_samples"] for row in rows if row["name"] == name)
    assert total("Main.median") > max(300, 4 * total("Main.price", "--ignore", "Main.median"))


def test_a_source_that_was_changed_after_the_build_gives_no_names():
    shutil.copy(INLINED, "Inlined.hs")
    compilers.GHC_9_0.run("ghc", "-v0", "-O", "-g", "Inlined.hs", "-o", "inlined")
    assert "Main.mean" in {symbol["name"] for symbol in own_symbols("inlined")}
    later = os.stat("inlined").st_mtime + 1
    os.utime("Inlined.hs", (later, later))
    assert "Main.mean" not in {symbol["name"] for symbol in own_symbols("inlined")}


def test_each_use_of_a_constructor_is_on_its_line():
    program = compilers.GHC_9_10.program([INLINED], *IPE)
    conses = [symbol for symbol in symbols(program).values() if symbol["name"] == "GHC.Types.:" and symbol["ipe"]]
    assert line_of("Just count :") in {symbol["span"]["line"] for symbol in conses if symbol["span"]}


@pytest.mark.full
@pytest.mark.parametrize("ghc", compilers.ALL, ids=str)
def test_llvm_builds_are_named_like_others(ghc):
    ghc.install(*LLVM[ghc.series])
    tools = ("-pgmlo", "opt-13", "-pgmlc", "llc-13") if ghc.series == "9.0" else ()
    program = ghc.program([INLINED], "-fllvm", *tools)
    assert "_info$def" in run(["nm", program]).stdout
    assert not [symbol["name"] for symbol in symbols(program).values() if "$def" in symbol["name"]]
    rows = report_json(launch(ghc.command(program), *DENSE).path, "--limit", 0)["functions"]
    assert any(row["name"].startswith("Main.<0x") for row in rows)
    if ghc.has_ipe:
        names = {symbol["name"] for symbol in own_symbols(ghc.program([INLINED], "-fllvm", "-finfo-table-map"))}
        assert {"Main.wordFreq", "Main.price", "Main.http1"} <= names


def assert_order_does_not_matter(path, rounds):
    generator, listed = random.Random(17), symbols(path)
    for _ in range(rounds):
        found = symbols(path, generator.sample(sorted(listed), 3000))
        assert [(symbol["name"], listed[address]["name"]) for address, symbol in found.items()
                if symbol["name"] != listed[address]["name"]] == []


def test_a_name_does_not_depend_on_what_was_asked_before():
    """base has long chains of methods and numbered bindings, whose names come from each other's."""
    assert_order_does_not_matter(next((compilers.GHC_9_6.root / "usr/lib/ghc").rglob("libHSbase-*.so")), 10)


@pytest.mark.full
@pytest.mark.parametrize("ghc", compilers.ALL, ids=str)
@pytest.mark.parametrize("library", [WARP, HAXML, JSON, FINGERTREE], ids=str)
def test_unmarked_names_are_in_the_source_of_a_real_library(library, ghc):
    folder = library.build(ghc, " ".join(name_flags(ghc)))
    rounds = library.rounds * (3 if library == HAXML else 1)  # its share of unmarked names is the nearest to the bound
    counts = pprof.leaf_addresses(pprof.export(launch(ghc.command(folder / "driver", rounds), *DENSE).path), "driver")
    names, sources = symbols(folder / "driver", counts), Sources(folder / "library")
    own = Counter({address: count for address, count in counts.items()
                   if (names[address]["module"] or "").lstrip("~") in sources.paths.keys() - {"Main"}})
    unmarked = Counter({address: count for address, count in own.items() if sure(names[address])})
    wrong = Counter()
    for address, count in unmarked.items():
        wrong[names[address]["name"]] += count * (not sources.have(names[address]))
    print(f"{library} {ghc}: {100 * unmarked.total() / own.total():.1f}% of {own.total()} samples are unmarked, and "
          f"{100 - 100 * wrong.total() / unmarked.total():.2f}% of those are written", *(+wrong).most_common(9))
    assert unmarked.total() > 1000 and wrong.total() <= 0.001 * unmarked.total()
    if ghc.has_ipe:
        assert_written_code_is_unmarked(own, names)
    assert_order_does_not_matter(folder / "driver", 2)
