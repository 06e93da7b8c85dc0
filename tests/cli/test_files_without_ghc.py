"""Names and unwind rules, read from files that need no GHC to make."""
import ctypes
import random
import re
from pathlib import Path

import pytest

from support import ipe_files, symbolizer
from support.product import run
from support.symbolizer import span_text, symbols

LIBC = Path("/lib/x86_64-linux-gnu/libc.so.6").resolve()


@pytest.mark.parametrize("form", ipe_files.FORMATS)
def test_each_ipe_format(form):
    ipe_files.write("built", form, 3, 5)
    found = symbols("built")
    assert len(found) == 15
    for module in range(3):
        for number in range(5):
            table, label, file, span = ipe_files.fields(module, number)
            symbol = found[ipe_files.entry_address(5 * module + number)]
            assert (symbol["name"], symbol["type"], symbol["ipe"]["table_name"]) == (f"M{module}.{label}", "Int -> Int",
                                                                                     table)
            assert span_text(symbol["span"]) == f"{file}:{span}"


def test_cpp_rust_and_plt_names():
    Path("native.s").write_text("".join(
        f".globl {name}\n.type {name},@function\n{name}: call puts@PLT\nret\n.size {name},6\n"
        for name in ("_ZN3geo5Shape4areaEv", "_ZN4core3fmt5write17h0123456789abcdefE")))
    run(["gcc", "-shared", "native.s", "-o", "native.so"])
    stub = int(re.search(r"call +(\w+) <puts@plt>", run(["objdump", "-d", "native.so"]).stdout)[1], 16)
    names = {symbol["name"] for symbol in (symbols("native.so") | symbols("native.so", [stub])).values()}
    assert {"core::fmt::write", "puts@plt"} <= names and any(name.startswith("geo::Shape::area") for name in names)


@pytest.mark.parametrize("function, name", [("memcmp", "memcmp"), ("memset", "memset"), ("strlen", "strlen"),
                                            ("memcpy", "~memcpy"), ("memmove", "~memcpy")])
def test_the_variant_that_the_loader_picks_has_its_functions_name(function, name):
    run(["objcopy", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", LIBC, "libc.so.6"])
    base = next(int(line.split("-")[0], 16) for line in Path("/proc/self/maps").read_text().splitlines()
                if line.endswith(str(LIBC)))
    address = ctypes.cast(ctypes.CDLL(str(LIBC))[function], ctypes.c_void_p).value - base + 8
    symbol = symbols("libc.so.6", [address])[address]
    assert (symbol["name"], symbol["guess"]) == (name, name.startswith("~"))


def test_unwind_rules_agree_with_readelf():
    rows = random.Random(5).sample([
        row for row in symbolizer.frame_rows(LIBC)
        if re.fullmatch(r"r[sb]p\+\d+", row.frame) and re.fullmatch(r"c-\d+", row.saved["ra"])
    ], 3000)
    for row, rule in zip(rows, symbolizer.rules(LIBC, [row.start for row in rows])):
        assert rule.frame == row.frame and all(rule.saved[name] == place for name, place in row.saved.items()
                                               if place.startswith("c")), (row, rule)
