"""usage: python3 check_layout.py [TOP]

Checks that the sources' includes run one way, and that no type name is defined twice. Prints each fault.
"""
import graphlib
import os
import re
import sys
from pathlib import Path

# A folder includes only folders before it. One that is not listed counts as the listed folder that holds it.
ORDER = ["base", "bpf", "symbolize",
         *(f"symbolize/{name}" for name in "elf x86_64 ipe rts cfi names code server client".split()),
         *(f"userspace/{name}" for name in "system terminal source model recording profile formats unwind process "
                                           "heap compiler recorder sources session tools commands".split()),
         "userspace"]
# Each folder in these can be added or removed without touching its siblings.
INDEPENDENT = ("userspace/sources", "userspace/tools")
# The client runs as root, so nothing that reads a target's file may be within its reach.
PARSERS = re.compile(r"symbolize/(elf|x86_64|ipe|rts|cfi|names|code)/|libelf\.h|gelf\.h|elfutils/|capstone|bfd\.h")

NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)
TAG = re.compile(r"\b(?:struct|union|enum)\s+(?:__attribute__\(\(.*?\)\)\s+)?(\w+)\s*\{")
TYPEDEF = re.compile(r"\btypedef\b(?:[^;{}]*?|[^;{}]*\{[^{}]*\}\s*)\b(\w+)\)?(?:\([^;{}]*\))?;")


def includes_of(top, path, text):
    """A header of the tree is given by its path from the top, however the source spells it."""
    for name in re.findall(r'^\s*#\s*include\s*["<](.*?)[">]', text, re.M):
        beside = os.path.normpath(os.path.join(os.path.dirname(path), name))
        yield beside if (top / beside).exists() else os.path.normpath(name)


def listed(folder):
    """The entry of ORDER for a folder, or None. A new folder in symbolize or userspace needs an entry of its own."""
    inner = "/".join(folder.split("/")[:2])
    return inner if inner in ORDER else None


def direction_fault(folder, other):
    mine, theirs = listed(folder), listed(other)
    if not theirs or ORDER.index(theirs) > ORDER.index(mine):
        return f"{other} does not come before {mine}"
    if mine.startswith("userspace") and theirs.startswith("symbolize/"):
        return "userspace includes only the headers at the top of symbolize"
    if mine == theirs and mine in INDEPENDENT and other != mine and folder.split("/")[:3] != other.split("/")[:3]:
        return f"the folders in {mine} do not depend on each other"
    return None


def reachable(includes, path):
    found, pending = set(), [path]
    while pending:
        new = set(includes.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found


def include_faults(includes):
    uses = {}
    for path, headers in includes.items():
        folder = os.path.dirname(path)
        if not listed(folder):
            yield f"{path}: its folder has no place in ORDER, in {Path(__file__).name}"
            continue
        for header in headers:
            other = os.path.dirname(header)
            if other == folder or not (header in includes or header.startswith("tests/")):
                continue
            if fault := direction_fault(folder, other):
                yield f"{path}: includes {header}, but {fault}"
            else:
                uses.setdefault(folder, set()).add(other)
        if listed(folder) == "symbolize/client":
            for header in sorted(filter(PARSERS.match, reachable(includes, path))):
                yield f"{path}: reaches {header}, but the client includes no parser"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        yield f"these folders include each other: {', '.join(sorted(set(cycle.args[1])))}"


def type_faults(texts):
    for pattern in (TAG, TYPEDEF):
        first = {}
        for path, text in texts.items():
            for name in pattern.findall(NOT_CODE.sub(" ", text)):
                if name in first:
                    yield f"{path}: the type {name} is also defined in {first[name]}"
                first.setdefault(name, path)


def main():
    top = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    texts = {str(path.relative_to(top)): path.read_text() for folder in ORDER if "/" not in folder
             for path in sorted((top / folder).rglob("*.[ch]"))}
    if not texts:
        sys.exit(f"there are no sources in {top}; run this at the top of the checkout")
    includes = {path: list(includes_of(top, path, text)) for path, text in texts.items()}
    sys.exit("\n".join([*include_faults(includes), *type_faults(texts)]) or 0)


if __name__ == "__main__":
    main()
