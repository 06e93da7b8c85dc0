"""Time goes to the functions that spent it."""
from pathlib import Path

import pytest

from support import compilers
from support.recording import DENSE, attach, launch

BUILDS = [pytest.param(ghc, flag, id=f"{ghc}{flag}") for ghc in compilers.ALL for flag in ghc.name_flags]


@pytest.mark.pairwise
@pytest.mark.parametrize("how", [launch, attach])
@pytest.mark.parametrize("scenario", ["shares", "spin", "stm", "lazy"])
@pytest.mark.parametrize("compiler, flag", BUILDS)
def test_shares_match_the_truth(compiler, flag, scenario, how):
    recording = how(compiler.command(compiler.shares(flag), scenario, 1 if how is attach else 0.6), *DENSE)
    recording.assert_true_shares("--process", "shares")
    recording.assert_complete()


@pytest.mark.each_value
@pytest.mark.parametrize("way", ["-prof", "-debug", "-dynamic"])
def test_other_ways_of_the_runtime(ghc, way):
    recording = launch(ghc.command(ghc.shares("-g", "-threaded", way), "ffi", 0.6), *DENSE)
    recording.assert_true_shares("--process", "shares")
    recording.assert_complete()


def chain_source(names):
    lines = ["module Main (main) where", "import Data.Bits", "main :: IO ()", f"main = print ({names[0]} 1)",
             "spin :: Int -> Int -> Int", "spin 0 s = s", "spin n s = spin (n - 1) $! (s `xor` shiftR s 29) * 77 + 1"]
    for number, (name, callee) in enumerate(zip(names, names[1:] + ["spin 300000000"])):
        lines += [f"{name} :: Int -> Int", f"{name} x = {callee} (x + 1) * {number + 3}", f"{{-# NOINLINE {name} #-}}"]
    return "\n".join(lines) + "\n"


@pytest.mark.each_value
@pytest.mark.parametrize("compiler, flag", BUILDS)
def test_a_chain_of_fifty_calls_comes_out_frame_for_frame(compiler, flag):
    names = [f"link{chr(65 + i // 26)}{chr(97 + i % 26)}" for i in range(50)]
    source = Path("Chain.hs").absolute()
    source.write_text(chain_source(names))
    stacks = launch(compiler.command(compiler.program([source], flag))).stacks().under("Main.spin")
    assert stacks.total() > 100
    for stack in stacks:
        assert stack[:stack.index("Main.spin")][-50:] == tuple("Main." + name for name in names)
