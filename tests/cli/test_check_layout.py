"""Each rule of the layout that `make lint` checks can fail, and a tree that keeps them passes."""
import sys
from pathlib import Path

import pytest

from support.product import ROOT, run

GOOD = {
    "base/a.h": "struct one { int x; };\ntypedef VEC(struct one) ones;\ntypedef int visit(struct one *each);",
    "symbolize/a.h": '#include "base/a.h"\n/* struct one { */ struct one; enum kind\n{ A };',
    "symbolize/elf/a.h": '#include <gelf.h>\n#include "symbolize/a.h"',
    "symbolize/server/a.h": '#include "symbolize/elf/a.h"',
    "symbolize/client/a.c": '#include "symbolize/a.h"',
    "userspace/formats/a.h": '#include "symbolize/a.h"\ntypedef VEC(int) numbers;',
    "userspace/formats/html/a.h": '#include "userspace/formats/a.h"',
    "userspace/sources/alloc/a.h": "",
    "userspace/tools/top/a.h": '#include "userspace/sources/alloc/a.h"',
    "userspace/main.c": '#include "userspace/tools/top/a.h"',
}


def check(files, status):
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    return run([sys.executable, ROOT / "tests/tools/check_layout.py"], status=status).stderr


def test_a_good_tree_passes_and_an_empty_one_does_not():
    assert "no sources" in check({}, 1)
    assert check(GOOD, 0) == ""


@pytest.mark.parametrize("path, text, fault", [
    ("base/b.c", '#include "symbolize/a.h"', "symbolize does not come before base"),
    ("base/b.c", '#  include "../symbolize/a.h"', "symbolize does not come before base"),
    ("base/b.c", '#include "tests/unit/unit.h"', "tests/unit does not come before base"),
    ("symbolize/b.h", '#include "symbolize/elf/a.h"', "symbolize/elf does not come before symbolize"),
    ("userspace/model/b.c", '#include "symbolize/elf/a.h"', "only the headers at the top of symbolize"),
    ("userspace/sources/wall/b.c", '#include "userspace/sources/alloc/a.h"', "do not depend on each other"),
    ("userspace/tools/dump/b.c", '#include "userspace/tools/top/a.h"', "do not depend on each other"),
    ("symbolize/client/b.c", '#include "symbolize/server/a.h"', "reaches symbolize/elf/a.h"),
    ("symbolize/client/b.c", "#include <capstone/capstone.h>", "includes no parser"),
    ("userspace/formats/b.c", '#include "userspace/formats/html/a.h"', "include each other"),
    ("userspace/new/b.c", "", "no place in ORDER"),
    ("bpf/b.c", "static struct one {\n} x;", "the type one is also defined in base/a.h"),
    ("userspace/model/b.c", "enum kind { B };", "the type kind is also defined"),
    ("bpf/b.c", "typedef struct { int x; } ones;", "the type ones is also defined"),
    ("bpf/b.c", "typedef void (*visit)(void);", "the type visit is also defined"),
])
def test_a_fault_is_named(path, text, fault):
    assert fault in check(GOOD | {path: text}, 1)
