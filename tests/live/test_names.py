"""Names are right, and guesses are marked. `pytest -s` prints the figures of docs/names.md."""
import bisect
import functools
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from support import compilers, pprof, stg
from support.libraries import HAXML, HXT
from support.product import report_json, run
from support.recording import DENSE, launch
from support.symbolizer import span_text, sure, symbols
from support.written import assert_written_code_is_unmarked

IPE = "-finfo-table-map -fdistinct-constructor-tables"
# How far a share may fall below its figure in docs/names.md: time divides a little differently on each processor.
SPREAD = 0.03
# Each takes minutes to build a library for the first time.
LIBRARY_BUILDERS = [pytest.param(compilers.GHC_9_6, marks=pytest.mark.full), compilers.GHC_9_10]


def share(what, counts, wanted):
    result = sum(count for address, count in counts.items() if wanted(address)) / counts.total()
    print(f"{what}: {100 * result:.1f}% of {counts.total()} samples")
    return result


def sure_module(symbol):
    return not (symbol["module"] or "~").startswith("~")


def eventlog_entries(path):
    """Event 169 gives an address 16 below the info pointer, and declares a length that is one too many."""
    log = Path(path).read_bytes()
    sizes, at = {}, 8
    while log[at:at + 4] == b"etb\0":
        number, size, length = struct.unpack_from(">HhI", log, at + 4)
        sizes[number] = size
        at += 12 + length
        at += 8 + struct.unpack_from(">I", log, at)[0]
    at += 12
    while (number := struct.unpack_from(">H", log, at)[0]) != 0xffff:
        at += 10
        if number == 169:
            address, at, texts = struct.unpack_from(">Q", log, at + 2)[0], at + 10, []
            for _ in range(6):
                texts.append(log[at:(at := log.index(0, at))].decode())
                at += 1
            yield address + 16, texts
        else:
            at += sizes[number] if sizes[number] >= 0 else 2 + struct.unpack_from(">H", log, at)[0]


@pytest.mark.parametrize("ghc", LIBRARY_BUILDERS, ids=str)
def test_every_entry_agrees_with_the_eventlog(ghc):
    driver = HAXML.build(ghc, IPE) / "driver"
    ghc.run(driver, 1, "+RTS", "-l", "-olipe.eventlog")
    run(["strip", driver, "-o", "stripped"])
    found = {address: symbol["ipe"] for address, symbol in symbols("stripped").items() if symbol["ipe"]}
    expected = dict(eventlog_entries("ipe.eventlog"))
    print(f"{len(expected)} entries")
    assert len(expected) > 10000 and found.keys() == expected.keys()
    for address, (table, _, kind, label, module, place) in expected.items():
        entry = found[address]
        assert [entry[key] or "" for key in ("table_name", "type", "label", "module")] == \
            [table, " ".join(kind.split())[:2047], label, module]
        assert span_text(entry["span"]) == (place if re.search(r":\(?\d", place) else "")


@pytest.mark.parametrize("ghc", LIBRARY_BUILDERS, ids=str)
def test_the_info_table_map_alone_names_the_users_code(ghc):
    driver = HAXML.build(ghc, IPE) / "driver"
    run(["strip", driver, "-o", "stripped"])
    counts = pprof.leaf_addresses(pprof.export(launch(ghc.command("./stripped", 3 * HAXML.rounds), *DENSE).path),
                                  "stripped")
    names, package_at = symbols("stripped", counts), linked_packages(driver.parent)
    own = Counter({address: count for address, count in counts.items() if package_at(address) in ("HaXml", "main")})
    assert_written_code_is_unmarked(own, names)
    assert own.total() > 3000 and share("with a module", own, lambda address: sure_module(names[address])) >= 0.999


def top_level(symbol):
    return re.match(r"[\w'#]+|[^\w{]+?(?=$|\{|\.\w)|", symbol["name"][len(symbol["module"]) + 1:])[0], symbol["module"]


@pytest.mark.full
@pytest.mark.parametrize("library, of_time, of_code", [(HAXML, 0.54, 0.55), (HXT, 0.34, 0.42)], ids=["HaXml", "hxt"])
def test_names_recovered_from_a_stripped_library_are_right(library, of_time, of_code):
    """A name is right if -g gives it too, or if the code was compiled into the programmer's function of that name."""
    ghc = compilers.GHC_9_6
    folder = library.build(ghc, "-g -ddump-stg-final -ddump-to-file -dsuppress-ticks", dynamic=True)
    assert sum(len(path.read_bytes().splitlines()) for path in (folder / "library").rglob("*.hs")) > 10000
    recording = launch(ghc.command(folder / "driver", 2 * library.rounds), *DENSE)
    run(["strip", folder / "library.so", "-o", stripped := (folder / "library.so").resolve().name])
    counts = pprof.leaf_addresses(pprof.export(recording.path), stripped)
    truth, found = symbols(folder / "library.so", counts), symbols(stripped, counts)
    module = functools.cache(lambda name: stg.Module(folder, name))
    assert share("coverage", counts, lambda address: sure(found[address])) >= of_time
    # A few hot functions decide that share. This one is the same on every processor.
    start, size = (int(number, 16) for number in re.search(
        r"\.text +PROGBITS +(\w+) \w+ (\w+)", run(["readelf", "-SW", stripped]).stdout).groups())
    spaced = symbols(stripped, range(start, start + size, size // 10000))
    assert share("coverage of the code", Counter(spaced.keys()), lambda address: sure(spaced[address])) >= of_code
    share("coverage with -g", counts, lambda address: sure(truth[address]))
    judged = Counter(
        {address: count
         for address, count in counts.items() if sure(found[address]) and sure(truth[address])})
    share("the same as with -g", judged, lambda address: top_level(found[address]) == top_level(truth[address]))
    wrong = Counter()
    for address, count in judged.items():
        name, true = top_level(found[address]), truth[address]
        if name != top_level(true):
            dump, raw = module(true["module"]), true["raw"][len(true["module"]) + 1:]
            hosts = {name[0]} if dump.is_in_local_function(raw, name[0]) else dump.functions_of(raw)
            wrong[found[address]["name"], true["name"], true["raw"], tuple(hosts)] += count * (hosts != {name[0]})
    print(f"right: {100 - 100 * wrong.total() / judged.total():.1f}% of {judged.total()} samples",
          *(+wrong).most_common(12), sep="\n")
    assert judged.total() > 300 and wrong.total() <= 0.01 * judged.total()


@pytest.mark.one_case
def test_coverage_of_stock_ghc(ghc):
    """Compiling real code, with no plugin."""
    command = ghc.command("ghc", "-v0", "-O2", "-fforce-recomp", "-outputdir", ".", "-c",
                          *(compilers.WORKLOADS / name for name in ("Shares.hs", "Waiting.hs", "Foreign.hs")))
    thrice = ["sh", "-c", '"$@" && "$@" && "$@"', "sh", *command]
    rows = report_json(launch(thrice, *DENSE).path, "--limit", 0)["functions"]
    counts = Counter({number: row["self_samples"] for number, row in enumerate(rows)
                      if row["kind"] == "haskell" and row["package"] not in (None, "~ghc-bin")})
    assert counts.total() > 3000
    assert share("module", counts, lambda number: not (rows[number]["module"] or "~").startswith("~")) >= 0.99
    function, or_under = {"9.0": (0.60, 0.83), "9.6": (0.57, 0.73), "9.10": (0.56, 0.74)}[ghc.series]
    assert share("function, unmarked", counts,
                 lambda number: not re.search("^~|<0x", rows[number]["name"])) >= function - SPREAD
    assert share("function or under, unmarked", counts,
                 lambda number: not re.search("^~|<0x[0-9a-f]+>", rows[number]["name"])) >= or_under - SPREAD
    assert share("function, with guesses", counts, lambda number: "<0x" not in rows[number]["name"]) >= 0.65
    assert share("function or under, with guesses", counts,
                 lambda number: not re.search("<0x[0-9a-f]+>", rows[number]["name"])) >= 0.8


def test_coverage_of_the_code_of_stock_ghc(ghc):
    """One address in each 4 kB, so that the processor has no say. Another build of a compiler moves it a little."""
    folder = ghc.run("ghc-pkg", "field", "--simple-output", "ghc", "dynamic-library-dirs").stdout.strip()
    library, = (ghc.root / folder.lstrip("/")).glob(f"libHSghc-{ghc.series}*.so")
    size, start = map(int, re.search(r"^\.text +(\d+) +(\d+)", run(["size", "-A", library]).stdout, re.M).groups())
    found = symbols(library, range(start, start + size, 4096))
    unmarked = sum(map(sure, found.values())) / len(found)
    print(f"function, unmarked: {100 * unmarked:.1f}% of {len(found)} addresses")
    assert len(found) > 10000 and unmarked >= {"9.0": 0.44, "9.6": 0.47, "9.10": 0.475}[ghc.series] - 0.01


def linked_packages(folder):
    """From the linker's own map: a function from an address to its package."""
    pieces = sorted(
        (int(start, 16), int(size, 16), archive)
        for start, size, archive in re.findall(r"^ \.text\S*\s+0x(\w+) +0x(\w+) (\S+)", (folder /
                                                                                         "link.map").read_text(), re.M)
        if int(size, 16) and int(start, 16))

    def package_at(address):
        start, size, archive = pieces[bisect.bisect(pieces, (address + 1,)) - 1]
        package = re.search(r"libHS([A-Za-z-]+?)-\d[^/]*$", archive)
        return package[1] if package else "main" if archive.endswith("Main.o") else "rts"
    return package_at


@pytest.mark.full
@pytest.mark.parametrize("ghc", compilers.WITH_IPE, ids=str)
def test_a_fully_stripped_executable_is_placed_in_its_packages(ghc):
    folder = HAXML.build(ghc, "")
    run(["strip", folder / "driver", "-o", "stripped"])
    counts = pprof.leaf_addresses(pprof.export(launch(ghc.command("./stripped", HAXML.rounds), *DENSE).path),
                                  "stripped")
    names, package_at = symbols("stripped", counts), linked_packages(folder)
    counts = Counter({address: count for address, count in counts.items() if package_at(address) != "rts"})
    assert len(set(map(package_at, counts))) >= 5
    assert share("right package", counts, lambda address:
                 (names[address]["package"] or "").lstrip("~") == package_at(address)) >= 0.9
    assert not any(sure(names[address]) and names[address]["evidence"] != "constructor" for address in counts)


def test_pandoc_reads_by_package():
    recording = launch(compilers.pandoc_command())
    rows = report_json(recording.path, "--by", "package", "--limit", 0)["functions"]
    # Debian's build exports its Haskell symbols, so its packages are no guesses. That of conda-forge has none.
    mark = "" if "stg_ap_p_info" in run(["nm", "--dynamic", compilers.PANDOC]).stdout else "~"
    busy = {row["name"] for row in rows if row["total_samples"] > 0.02 * recording.json["samples"]}
    assert {mark + "pandoc", mark + "parsec", mark + "text", "rts"} <= busy
    unplaced = [row for row in report_json(recording.path, "--limit", 0)["functions"]
                if row["name"].startswith("pandoc:") and not row["package"]]
    assert sum(row["self_samples"] for row in unplaced) < 0.1 * recording.json["samples"]


@pytest.mark.each_value
@pytest.mark.parametrize("flags", [("-split-sections",), ("-dynamic", "-fPIC", "-pie")], ids=["split", "PIE"])
@pytest.mark.parametrize("ghc", compilers.WITH_IPE, ids=str)
def test_a_function_has_one_name_from_any_evidence(ghc, flags):
    def names(*evidence, strip=False):
        return {symbol["name"] for symbol in symbols(ghc.shares(*evidence, *flags, strip=strip)).values()}
    wanted = {"Main.worker", "Main.spinLoop", "Main.callerA", "Main.insertMany", "Main.timedChunk", "Main.viaSTM"}
    assert wanted <= names("-finfo-table-map", strip=True) & names("-g") & names("-fexpose-internal-symbols")


def test_a_damaged_file_costs_only_its_own_names():
    ghc = compilers.GHC_9_0
    shutil.copy(ghc.shares("-g"), "damaged")
    Path("junk").write_bytes(b"\xff" * 4096)
    run(["objcopy", "--update-section", ".debug_info=junk", "damaged"])
    recording = launch(["sh", "-c", f"./damaged shares 0.2; {ghc.shares('-g')} shares 0.2"])
    recording.assert_complete()
    assert len([note for note in recording.json["notes"] if "damaged" in note]) == 1
    assert recording.stacks("--process", "shares").share("Main.worker") > 0.5


TALLY = """import qualified Data.Map as M
up, down :: Int -> M.Map String Int
up count = foldr (\\n -> M.insert (show (n `mod` 999)) n) M.empty [1 .. count]
{-# NOINLINE up #-}
down count = foldr (\\n -> M.insert (show (n `mod` 998)) n) M.empty [1 .. count]
{-# NOINLINE down #-}
main :: IO ()
main = print (M.size (up 150000) + M.size (down 150000))
"""


@pytest.mark.parametrize("flags, remedy", [((), "compile with -g"), (("-g",), "its -g data lacks")],
                         ids=["without", "with"])
def test_the_summary_advises_only_a_flag_that_is_missing(flags, remedy):
    """The hot code is a specialisation of insert for two functions, so it is neither's."""
    source = Path("Tally.hs").absolute()
    source.write_text(TALLY)
    recording = launch([compilers.GHC_9_0.program([source], *flags)], *DENSE)
    assert re.search(rf"in ~?(main|tally)\b.*: {remedy}", recording.screen), recording.screen
