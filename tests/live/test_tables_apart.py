"""A runtime without tables-next-to-code is refused. No such compiler is packaged, so stock runtimes are altered."""
import re
import struct
from pathlib import Path

import pytest

from support import compilers
from support.product import ghcprof, run
from support.recording import started, wait_for_runtime

GHC = compilers.GHC_9_0
LINK_ADDRESS = 0x400000
REFUSAL = "without tables-next-to-code"


def write_program(name, contents):
    Path(name).write_bytes(contents)
    Path(name).chmod(0o755)
    return Path(name).absolute()


def answering_no(path, name):
    """A copy whose `+RTS --info` says NO for this key. It is linked at a fixed address, so texts are `mov` operands."""
    contents = bytearray(Path(path).read_bytes())

    def operand(text, start=0):
        return struct.pack("<I", LINK_ADDRESS + contents.index(text + b"\0", start))
    key, = (found.start() for found in re.finditer(re.escape(operand(b"Tables next to code")), contents))
    nearby = sorted(range(key - 24, key + 24), key=lambda at: abs(at - key))
    answer = next(at for at in nearby
                  if contents.startswith(b"YES\0", max(struct.unpack_from("<I", contents, at)[0] - LINK_ADDRESS, 0)))
    contents[answer:answer + 4] = operand(b"NO", contents.index(b"GHC RTS"))
    return write_program(name, contents)


def assert_refused(*arguments, status=1):
    result = ghcprof(*arguments, status=status)
    assert REFUSAL in result.stdout + result.stderr


@pytest.mark.one_case
def test_every_command_refuses_it(ghc):
    program = answering_no(ghc.shares("-g"), "apart")
    assert '("Tables next to code", "NO")' in ghc.run(program, "+RTS", "--info").stdout
    assert_refused("symbols", program)
    assert_refused("doctor", program)
    for command in (["record"], ["record", "-e", "alloc"], ["top"]):
        result = ghcprof(*command, "--", *ghc.command(program, "shares", 0.1), status=125)
        assert REFUSAL in result.stderr and "truth" not in result.stdout
    with started(ghc.command(program, "shares", 100)) as process:
        wait_for_runtime(process.pid)
        for command in (["dump"], ["doctor"], ["record", "-d", 1], ["record", "-e", "wall", "-d", 1], ["top", "-d", 1]):
            assert_refused(*command, "-p", process.pid)


def test_it_is_refused_behind_a_script_unless_other_programs_can_be_read():
    program, stock = answering_no(GHC.shares("-g"), "apart"), GHC.shares("-g")
    assert_refused("record", "--", *GHC.command("sh", "-c", f"{program} shares 0.3"), status=125)
    assert_refused("record", "--", *GHC.command("sh", "-c", f"{program} shares 0.3; {stock} shares 0.3"), status=0)
    lines = ghcprof("report", "-f", "folded").stdout.splitlines()
    assert {line.split(";")[0] for line in lines if "Main.callerA;" in line} == {"shares"}


def test_it_is_refused_if_no_table_precedes_its_code_whatever_it_says():
    program = GHC.shares("-g")
    address = int(re.search(r"(\w+) \w stg_stop_thread_info", run(["nm", program]).stdout)[1], 16) - LINK_ADDRESS
    contents = bytearray(program.read_bytes())
    assert contents[address - 8] == 36
    contents[address - 16:address] = b"\x90" * 16
    assert_refused("symbols", write_program("apart", contents))
