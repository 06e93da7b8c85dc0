"""One stack runs from the Haskell root through C and the kernel to the instruction."""
from pathlib import Path

import pytest

from support import compilers
from support.product import truth
from support.recording import DENSE, attach, has_in_order, has_run, launch


@pytest.fixture(params=[(), ("-threaded",)], ids=["plain", "threaded"])
def way(request):
    return request.param


def foreign(ghc, way, *arguments, strip=False):
    return ghc.command(ghc.program(["Foreign.hs", "foreign.c"], ghc.name_flags[-1], *way, strip=strip), *arguments)


def measured(command, process, *flags):
    recording = launch(command, *DENSE, *flags)
    recording.assert_true_shares("--process", process)
    recording.assert_complete()
    return recording.stacks("--process", process)


def assert_mostly(stacks, wanted, at_least=0.95):
    assert stacks.total() > 20
    assert stacks.where(wanted).total() >= at_least * stacks.total(), stacks.most_common(5)


@pytest.mark.each_value
def test_foreign_calls_are_joined_to_their_callers(ghc, way):
    stacks = measured(ghc.command(ghc.shares("-g", *way), "ffi", 1.5), "shares")
    for caller in ("Main.viaSafe", "Main.viaUnsafe"):
        assert_mostly(stacks.under(caller), lambda stack: has_run(stack, caller, "c_entry", "c_burn"))


@pytest.mark.each_value
@pytest.mark.parametrize("scenario, recursion", [("deep", "Main.descend"), ("deepmix", "Main.zig")])
def test_a_very_deep_stack_keeps_its_top_and_its_root(ghc, way, scenario, recursion):
    stacks = measured(ghc.command(ghc.shares("-g", *way), scenario, 0.7), "shares")
    assert_mostly(stacks.under("Main.worker"), lambda stack: has_in_order(stack, recursion, "[elided]", "Main.worker"))


@pytest.mark.alone
@pytest.mark.each_value
def test_a_very_deep_stack_never_gets_another_root(ghc, way):
    recording = launch(foreign(ghc, way, "roots", 150, "+RTS", "-C0", *["-N2"] * len(way)), *DENSE)
    recording.assert_complete()
    for side in ("left", "right"):
        joined = recording.stacks().under(f"Main.{side}Leaf").where(lambda stack: "[incomplete]" not in stack)
        assert_mostly(joined, lambda stack: has_in_order(stack, f"Main.{side}Root", "[elided]"), 1)


def test_stack_bytes_raises_the_bound():
    ghc = compilers.GHC_9_10
    command = foreign(ghc, (), "nested", 20000)
    assert_mostly(launch(command).stacks().under("Main.spin"), lambda stack: "[elided]" in stack)
    whole = launch(command, "--stack-bytes", "1M", "-F", 199).stacks("--raw")
    assert_mostly(whole.where(lambda stack: len(stack) > 1000), lambda stack: 20000 < len(stack) < 20100)
    assert whole.share("[elided]") == 0


def test_a_stack_beyond_reach_names_the_flag_that_reaches_it():
    command = foreign(compilers.GHC_9_10, (), "nested", 3000000)
    assert "--stack-bytes" in launch(command).screen
    further = launch(command, "--stack-bytes", "256k")
    assert further.json["walk_ends"]["too_deep"] == 0 and "--stack-bytes" not in further.screen


@pytest.mark.each_value
def test_callbacks_read_haskell_c_haskell(ghc, way):
    stacks = measured(foreign(ghc, way, "callback", 60), "foreign")
    assert_mostly(stacks.under("Main.viaCallback"),
                  lambda stack: has_in_order(stack, "Main.viaCallback", "f_call_back", "Main.inner"))
    assert_mostly(stacks.under("Main.viaNested"), lambda stack: has_in_order(
        stack, "Main.viaNested", "f_call_back", "Main.middle", "f_call_back", "Main.inner"))
    assert_mostly(stacks.under("Main.viaInterruptible"), lambda stack: has_run(stack, "f_burn_entry", "f_burn"))


@pytest.mark.one_case
def test_gmp(ghc, way):
    stacks = measured(foreign(ghc, way, "gmp", 150), "foreign")
    assert_mostly(stacks.under("Main.multiplier"), lambda stack: "__gmpn_mul" in stack, 0.8)


@pytest.mark.one_case
def test_the_kernel_the_vdso_a_signal_handler_and_a_large_frame(ghc, way):
    stacks = measured(foreign(ghc, way, "system", 150), "foreign")
    for caller in ("Main.safeReader", "Main.unsafeReader"):
        assert_mostly(stacks.under(caller), lambda stack: has_in_order(stack, "f_read_zeros", "read_zero_[k]"), 0.6)
    assert_mostly(stacks.under("Main.clockReader"), lambda stack: "f_clock" in stack)
    assert_mostly(stacks.under("Main.signalled"),
                  lambda stack: has_in_order(stack, "f_in_signal_handler", "f_handler", "f_burn"), 0.9)
    assert_mostly(stacks.under("Main.largeFrame"), lambda stack: has_run(stack, "f_big_frame", "f_burn"))


@pytest.mark.each_value
def test_a_safe_call_that_began_before_the_attach(ghc, way):
    stacks = attach(foreign(ghc, way, "stuck", 1000)).stacks()
    assert_mostly(stacks, lambda stack: has_run(stack, "Main.stuckCaller", "f_burn_entry", "f_burn"))


@pytest.mark.one_case
@pytest.mark.parametrize("address_space_kb", ["unlimited", 1000000])
def test_a_call_that_began_before_ghcprof_had_read_the_program(ghc, way, address_space_kb):
    """As on a busy machine: no tick falls in Haskell code, and the kernel's side is told nothing of the runtime."""
    hold_up = f'kill -STOP $PPID; (sleep 0.5; kill -CONT $PPID) & ulimit -v {address_space_kb}; exec "$@"'
    recording = launch(["sh", "-c", hold_up, "sh", *foreign(ghc, way, "stuck", 1000)], "-F", 499)
    stacks = recording.stacks("--process", "foreign").under("f_burn")
    assert_mostly(stacks, lambda stack: "[incomplete]" not in stack and "Main.stuckCaller" in stack)


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("capabilities", ["-N1", "-N2"])
def test_a_c_stack_is_never_joined_to_another_thread(ghc, capabilities):
    recording = launch(foreign(ghc, ("-threaded",), "crowd", 60, "+RTS", capabilities), *DENSE)
    recording.assert_complete()
    stacks = recording.stacks()
    for side in ("left", "right"):
        joined = stacks.under(f"f_{side}").where(lambda stack: "[incomplete]" not in stack)
        assert_mostly(joined, lambda stack: has_run(stack, f"Main.{side}Caller", f"f_{side}"), 1)
    assert stacks.share("Main.churner") > 0.05 and stacks.share("[gc]") > 0.02


@pytest.mark.each_value
@pytest.mark.parametrize("scenario, rounds", [("callback", 40), ("system", 150)])
def test_a_stripped_program_is_walked_whole(ghc, way, scenario, rounds):
    launch(foreign(ghc, way, scenario, rounds, strip=True), *DENSE).assert_complete()


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("flags", [(), ("-threaded", "-N1"), ("-threaded", "-N2")], ids=["plain", "N1", "N2"])
@pytest.mark.parametrize("compiler", compilers.WITH_IPE, ids=str)
def test_threads_are_told_apart_by_label(compiler, flags):
    recording = launch(compiler.command(compiler.shares("-g", *flags[:1]), "threads", 0.6, "+RTS", *flags[1:]), *DENSE)
    recording.assert_complete()
    expected = truth(recording.output)
    counts = {name: recording.stacks("--label", name.removeprefix("thread:")).total() for name in expected}
    recording.assert_close({name: count / sum(counts.values()) for name, count in counts.items()}, expected)
    # It runs for some microseconds, to block and to wake the main thread, and a tick can fall there.
    assert counts["thread:sleeper"] < 0.005 * sum(counts.values())
    assert (recording.stacks("--capability", "0").total() < 0.9 * sum(counts.values())) == ("-N2" in flags)


def test_each_request_has_its_thread_and_label():
    recording = launch(foreign(compilers.GHC_9_10, ("-threaded",), "requests", 300), *DENSE)
    stacks = recording.stacks("--split", "thread,label").under("Main.spin")
    pairs = {stack[1:3] for stack in stacks}
    assert len(pairs) == len({thread for thread, _ in pairs}) == len({label for _, label in pairs}) > 250


BURN = """module Burn where
import Data.List (foldl')
burn :: Int -> Int
burn n = foldl' (\\total i -> total + length (show i)) 0 [1 .. n]
"""


@pytest.mark.one_case
def test_interpreted_code_is_bytecode(ghc):
    Path("Burn.hs").write_text(BURN)
    recording = launch(ghc.command("ghc", "-v0", "Burn.hs", "-e", "burn 3000000"), *DENSE)
    recording.assert_complete()
    assert_mostly(recording.stacks().where(lambda stack: stack[-1] == "[bytecode]"),
                  lambda stack: any(frame.startswith("GHCi.Run.") for frame in stack))
    assert recording.stacks().share("[bytecode]") > 0.1
    assert not recording.stacks().where(lambda stack: stack[-2:] == ("[incomplete]", "StgRun"))


@pytest.mark.one_case
def test_code_from_the_runtimes_linker_is_walked_through(ghc):
    Path("Burn.hs").write_text(BURN)
    ghc.run("ghc", "-v0", "-O", "-c", "Burn.hs")
    server = "/" + str(next(ghc.root.glob("usr/lib/ghc/**/ghc-iserv")).relative_to(ghc.root))
    recording = launch(ghc.command("ghc", "-v0", "-O", "-fobject-code", "-fexternal-interpreter", "-pgmi", server,
                                   "Burn.hs", "-e", "burn 100000000"), *DENSE)
    recording.assert_complete()
    assert recording.stacks("--process", "ghc-iserv*").share("[loaded code]") > 0.3
