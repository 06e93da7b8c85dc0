"""Collections are recognised without their names, and charged to their cause."""
import pytest

from support import compilers
from support.product import report_json, truth
from support.recording import DENSE, STATISTICS, has_in_order, launch


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("way, strip, rts", [((), False, ()), ((), True, ()), (("-threaded",), False, ()),
                                             (("-threaded",), True, ("-N2",))],
                         ids=["plain", "stripped", "threaded", "parallel"])
def test_the_share_of_a_program_that_collects(ghc, way, strip, rts):
    recording = launch(ghc.command(ghc.shares("-g", *way, strip=strip), "gc", 1, "+RTS", *rts), *DENSE)
    recording.assert_complete()
    split = report_json(recording.path, "--process", "shares")["split"]
    recording.assert_close(split, {"gc": truth(recording.output)["[gc]"]})


@pytest.mark.one_case
def test_the_concurrent_collector_counts_as_gc(ghc):
    recording = launch(ghc.command(ghc.shares("-g", "-threaded"), "gc", 0.5, "+RTS", "-xn"), *DENSE)
    recording.assert_complete()
    marking = recording.stacks().under("nonmovingMark")
    assert marking.total() > 50 and all(stack[1] == "[gc]" for stack in marking)


@pytest.mark.one_case
def test_the_share_of_stock_ghc(ghc):
    launch([*ghc.plugin_command("api", "-g", bindings=260), *STATISTICS], *DENSE).assert_gc_share("ghc*")


def test_the_share_of_stripped_shellcheck():
    launch([*compilers.shellcheck_command(250), *STATISTICS], *DENSE, status=1).assert_gc_share("shellcheck")


@pytest.mark.full
def test_the_share_of_stripped_pandoc():
    recording = launch([*compilers.pandoc_command(4000), *STATISTICS], *DENSE)
    recording.assert_gc_share("pandoc")
    # Its C library is musl, whose threads start in code that has no call-frame information and never returns.
    assert recording.json["walk_ends"]["no_unwind_rule"] < 0.002 * recording.json["samples"]


@pytest.mark.each_value
@pytest.mark.parametrize("way", [(), ("-threaded",)], ids=["plain", "threaded"])
def test_a_requested_collection_is_charged_to_its_caller(ghc, way):
    recording = launch(ghc.command(ghc.program(["Foreign.hs", "foreign.c"], "-g", *way), "collect", 40))
    apart = recording.stacks().under("[gc]")
    assert all(stack[1] == "[gc]" for stack in apart)
    charged = recording.stacks("--gc", "caller").where(lambda stack: has_in_order(stack, "Main.collector", "[gc]"))
    assert charged.total() > 0.7 * apart.total() > 100
