"""How long naming takes."""
from pathlib import Path

from support import ipe_files, pprof
from support.product import GHCPROF

from . import watch
from .measure import cost, peak_mb
from .watch import last_seen, megabytes, own_processes


def symbolizer_seconds(pid):
    return sum(int(Path(f"/proc/{member}/schedstat").read_text().split()[0]) for member in own_processes(pid)[1:]) / 1e9


def stock_ghc(table):
    # The pause lets the last names be asked for while the symbolizer can still be watched.
    record = [GHCPROF, "record", "-o", "r.data", "--", "sh", "-c", '"$@"; sleep 2', "sh", *watch.stock_ghc(600)]
    table.row("the symbolizer's CPU in a recording of stock ghc", last_seen(record, symbolizer_seconds), "s",
              at_most=0.1)
    profile = pprof.export("r.data", "--raw", "--gc", "caller")
    commands = []
    for mapping in profile.mapping:
        path = Path(profile.string_table[mapping.filename])
        addresses = {hex(location.address) for location in profile.location if location.mapping_id == mapping.id}
        if path.is_file() and addresses:
            commands.append([GHCPROF, "symbols", path, *addresses])
    table.row("addresses in a profile of stock ghc", sum(len(command) - 3 for command in commands) / 1000, "k")
    table.row("naming them, with a new process for each file",
              (sum(cost(command).wall_s for command in commands) for _ in range(5)), "s", at_most=0.5)


def many_entries(table):
    figures = []
    for modules in (1000, 10000):
        ipe_files.write("large", "9.10", modules, 1000)
        command = [
            GHCPROF, "symbols", "large",
            *(hex(ipe_files.entry_address(index)) for index in range(0, modules * 1000, modules))
        ]
        assert "M0.f0x" in cost(command).output
        figures.append(
            (min(cost(command).wall_s for _ in range(3)), max(peak_mb(command), last_seen(command, megabytes))))
    table.row("a million IPE entries: loading, and 1,000 names", figures[0][0], "s", at_most=1)
    table.row("  peak memory", figures[0][1], "MB", at_most=200)
    table.row("ten million: time", figures[1][0] / figures[0][0], "x", at_most=10)
    table.row("ten million: memory", figures[1][1] / figures[0][1], "x", at_most=10)


def run(table):
    stock_ghc(table)
    many_entries(table)
