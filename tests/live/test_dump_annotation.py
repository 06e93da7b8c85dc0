"""`dump` shows the text of an annotation frame, which a workload pushes by hand."""
import subprocess

import pytest

from support import compilers
from support.product import ghcprof
from support.recording import started


@pytest.mark.parametrize("way", [(), ("-prof",)], ids=["plain", "prof"])
def test_the_text_follows_the_frames_whole_header(way):
    ghc = compilers.GHC_9_0
    program = ghc.program(["Annotated.hs", "annotate.cmm"], *way)
    with started(ghc.command(program, "+RTS", "-A32m", "-V0"), stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n"
        assert "[annotation: order 42]" in ghcprof("dump", "-p", process.pid).stdout
