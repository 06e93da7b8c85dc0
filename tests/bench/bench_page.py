"""How fast the page answers on a million samples of stock ghc, whose stacks are deep and seldom repeat."""
import os

from support import browser, compilers
from support.page import ROW_PIXELS, Page
from support.product import ghcprof, report_json

FREQUENCY = 24989
# Until the next frame has been drawn.
TIMED = """
    const done = arguments[arguments.length - 1], start = performance.now();
    %s;
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));"""
ZOOM = """const canvas = document.querySelector("#flame-canvas"), {left, top, width} = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent("click",
        {clientX: left + arguments[0] * width, clientY: top + arguments[1]}))"""
SEARCH = """const field = document.querySelector("#search");
    field.value = arguments[0];
    field.dispatchEvent(new Event("input"))"""
RESET = """document.querySelector("#reset-zoom").click()"""


def record():
    sources = [compilers.WORKLOADS / name for name in ("Shares.hs", "Waiting.hs", "Foreign.hs")]
    ghcprof("record", "-o", "ghc.data", "-F", FREQUENCY, "--", "sh", "-c",
            'timeout 65 sh -c \'while "$@"; do :; done\' sh "$@"; true', "sh",
            "ghc", "-v0", "-O2", "-fforce-recomp", "-outputdir", ".", "-c", *sources)
    ghcprof("report", "ghc.data", "-o", "ghc.html")


def zooms(page):
    """Into the first box of each of several rows, and out again."""
    for row in range(1, 16):
        time = page.driver.execute_async_script(TIMED % ZOOM, 0.01, (row + 0.5) * ROW_PIXELS)
        if page.shown("#reset-zoom"):
            yield time
            yield page.driver.execute_async_script(TIMED % RESET)


def searches(page):
    """Each letter as it is typed."""
    for word in ("simpl", "base", "evac"):
        for end in range(len(word)):
            yield page.driver.execute_async_script(TIMED % SEARCH, word[:end + 1])
            assert "%" in page.text("#matched")


def measure(table, driver):
    browser.resize(driver, 1920, 1000)
    table.row(f"{driver.name}: drawn after", (Page(driver, "ghc.html").drawn_ms / 1000 for _ in range(3)), "s",
              at_most=2)
    page = Page(driver, "ghc.html")
    for name, times in (("a zoom", list(zooms(page))), ("a search", list(searches(page)))):
        table.row(name, times, "ms", at_most=100)
        table.row(f"  the slowest of {len(times)}", max(times), "ms", at_most=100)


def run(table):
    record()
    table.row("samples", report_json("ghc.data")["samples"] / 1e6, "M", at_least=1)
    table.row("the page", os.path.getsize("ghc.html") / 1e6, "MB")
    for start in (browser.chromium, browser.firefox):
        with start() as driver:
            measure(table, driver)
