"""The closure reader on a real heap, against the runtime's own sizes."""
import subprocess

import pytest

from support import compilers, symbolizer
from support.product import run
from support.recording import started

CASES = [pytest.param(ghc, way, id=f"{ghc}{''.join(way)}",
                      marks=() if (ghc, way) == (compilers.GHC_9_10, ("-threaded",)) else pytest.mark.full)
         for ghc in compilers.ALL for way in ((), ("-threaded",), ("-prof",))]


@pytest.mark.parametrize("compiler, way", CASES)
def test_sizes_are_the_runtimes_and_every_pointer_leads_to_an_object(compiler, way):
    program = compiler.program(["Objects.hs"], *way)
    with started(compiler.command(program, "+RTS", "-A32m", "-I0"), stdin=subprocess.PIPE) as process:
        objects = [process.stdout.readline().split() for _ in range(13)]
        assert process.stdout.readline() == "ready\n"
        probe = symbolizer.probe().with_name("closure_probe")
        lines = run([probe, process.pid, *(address for _, address, _ in objects)]).stdout.splitlines()
    assert len(lines) == len(objects) == 13
    for (name, _, size), line in zip(objects, lines):
        _, found_size, unreadable, *constructors = line.split()
        assert (found_size, unreadable) == (size, "0"), name
        assert constructors.count("main:Main.Marker") == (name != "bytes"), name
    assert len({line.split()[0] for line in lines}) >= 11
