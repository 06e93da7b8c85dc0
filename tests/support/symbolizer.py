"""Asking the symbolizer directly, through tests/probes/symbolizer_probe.c, and what binutils says of the same files."""
import json
import re
from collections import namedtuple

from .product import ROOT, SANITIZED, ghcprof, run

SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15", "ra")
Rule = namedtuple("Rule", "start end kind role frame saved")
Row = namedtuple("Row", "start end frame saved")


def probe():
    return ROOT / ("build/sanitize" if SANITIZED else "build") / "tests/symbolizer_probe"


def file_info(path):
    pairs = (line.split(" ", 1) for line in run([probe(), path]).stdout.splitlines())
    return {key: value if key in ("build_id", "version", "way") else int(value) for key, value in pairs}


def rules(path, addresses):
    lines = run([probe(), path, "rules"], input="".join(f"{address:x}\n" for address in addresses)).stdout.splitlines()
    assert len(lines) == len(addresses)
    return [Rule(int(words[0], 16), int(words[1], 16), *words[2:5], dict(zip(SAVED, words[5:])))
            for words in map(str.split, lines)]


def frame_rows(path):
    """The rows of .eh_frame as readelf interprets them, by address. An entry with no rows of its own is left out."""
    rows = []
    for entry in run(["readelf", "--debug-dump=no-follow-links", "-wF", path]).stdout.split("\n\n"):
        extent, lines = re.search(r"FDE cie=\w+ pc=\w+\.\.(\w+)", entry), entry.strip().splitlines()
        if not extent or len(lines) < 3:
            continue
        columns = lines[1].split()[2:]
        table = [re.sub(r"(r\d+) \(\w+\)", r"\1", line).split() for line in lines[2:]]
        for words, end in zip(table, [following[0] for following in table[1:]] + [extent[1]]):
            saved = dict.fromkeys(SAVED, "u") | {k: v for k, v in zip(columns, words[2:]) if k in SAVED}
            rows.append(Row(int(words[0], 16), int(end, 16), words[1], saved))
    return sorted((row for row in rows if row.start < row.end), key=lambda row: row.start)


def symbols(path, addresses=()):
    found = json.loads(ghcprof("symbols", "-f", "json", path, *map(hex, addresses)).stdout)["symbols"]
    return {int(symbol["address"], 16): symbol for symbol in found}


def sure(symbol):
    return symbol["named"] and not symbol["guess"]


def span_text(span):
    if not span or not span.get("line"):
        return ""
    line, column, end_line, end_column = (span[key] for key in ("line", "column", "end_line", "end_column"))
    if line != end_line:
        return f"{span['file']}:({line},{column})-({end_line},{end_column})"
    return f"{span['file']}:{line}:{column}" + (f"-{end_column}" if end_column != column else "")
