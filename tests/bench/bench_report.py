"""What each format costs on a large recording of stock ghc, and how often diff cries wolf."""
import json
import os

from support import compilers
from support.browser import chromium
from support.page import Page
from support.product import GHCPROF, ghcprof, report_json
from support.recording import launch

from .measure import cost, peak_mb
from .watch import stock_ghc

FORMATS = ["summary", "top", "tree", "folded", "svg", "html", "speedscope", "pprof", "json"]


def formats(table):
    sources = [compilers.WORKLOADS / name for name in ("Shares.hs", "Waiting.hs", "Foreign.hs")]
    compile_forever = ["sh", "-c", 'for i in $(seq 12); do "$@"; done', "sh", "ghc", "-v0", "-O2", "-fforce-recomp",
                       "-outputdir", ".", "-c", *sources]
    recording = launch(compile_forever, "-F", 4999, "-d", 21).path
    table.row("samples", report_json(recording)["samples"] / 1000, "k", at_least=100)
    for form in FORMATS:
        commands = [[GHCPROF, "report", *[recording] * times, "-f", form, "-o", "out" if times == 1 else os.devnull]
                    for times in (1, 10)]
        seconds, memory = [cost(command).wall_s for command in commands], [peak_mb(command) for command in commands]
        table.row(f"{form}: time", seconds[0], "s", at_most=2)
        table.row("  memory", memory[0], "MB", at_most=300)
        table.row("  ten times the samples: the greater ratio", max(seconds[1] / seconds[0], memory[1] / memory[0]),
                  "x", at_most=10)
    ghcprof("report", recording, "-o", "page.html")
    table.row("the page", os.path.getsize("page.html") / 1e6, "MB", at_most=10)
    with chromium() as driver:
        table.row("  drawn after", (Page(driver, "page.html").drawn_ms / 1000 for _ in range(3)), "s", at_most=2)


def false_alarms(table, what, command):
    paths = [launch(command).path for _ in range(11)]
    alarms = sum(
        json.loads(ghcprof("diff", *pair, "-f", "json").stdout)["significant"] for pair in zip(paths, paths[1:]))
    table.row(f"diff of {what} with itself: no significant change", 10 - alarms, "of 10", at_least=9)
    table.row("  the CPU time of those runs", (report_json(path)["samples"] / 997 for path in paths), "s")


def run(table):
    formats(table)
    false_alarms(table, "shares", [compilers.GHC_9_0.shares("-g"), "shares"])
    false_alarms(table, "stock ghc", stock_ghc())
