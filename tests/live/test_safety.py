"""Nothing that ghcprof does, and nothing that a target does, harms the other."""
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import compilers, pprof
from support.daemon import own_program
from support.product import GHCPROF, capped, ghcprof, report_json, run
from support.recording import DENSE, launch, started, wait_for_runtime, wait_until

GHC = compilers.GHC_9_0
MODES = [("record",), ("record", "-e", "alloc"), ("record", "-e", "alloc", "--no-watchpoints", "--alloc-every", "1M"),
         ("record", "-e", "wall"), ("record", "--count", "Main.allocator"), ("record", "-a"), ("top", "--plain"),
         ("dump",), ("daemon", "--dir", "store", "-e", "cpu,alloc")]
# These two change the target's code or stop it, so a kill at the wrong moment would harm it most.
INTRUSIVE_MODES = [("record", "-e", "alloc"), ("dump",)]


def descendants(pid):
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        try:
            found += map(int, path.read_text().split())
        except OSError:
            pass
    return found


def bpf_programs(pid):
    ids = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            ids.update(re.findall(r"prog_id:\s+(\d+)", path.read_text()))
        except OSError:
            pass
    return ids


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def own_code(pid):
    """The executable's code as the process has it, where a probe shows as a changed byte."""
    line = next(line for line in open(f"/proc/{pid}/maps") if " r-xp " in line)
    start, end = (int(text, 16) for text in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


@pytest.mark.alone
@pytest.mark.parametrize("mode", [pytest.param(mode, marks=() if mode in INTRUSIVE_MODES else pytest.mark.full)
                                  for mode in MODES], ids=" ".join)
def test_a_hundred_kills_leave_nothing_behind(mode):
    program, chance = own_program(GHC.program(["Waiting.hs"], "-g", "-threaded")), random.Random(3)
    bpftool = shutil.which("bpftool",
                           path=os.pathsep.join([*map(str,
                                                      Path("/usr/lib/linux-tools").glob("*")), "/usr/sbin"]))
    with started([program, "states"], stdin=subprocess.PIPE) as target:
        list(iter(target.stdout.readline, "ready\n"))
        code, programs, children = own_code(target.pid), set(), []
        aim = ("--name", program.name) if mode[0] == "daemon" else \
            ("-o", os.devnull, "-f", "json") if "-a" in mode else ("-p", target.pid)
        longest = 0.25
        if mode[0] == "dump":
            start = time.monotonic()
            ghcprof(*mode, *aim)
            longest = time.monotonic() - start
        for _ in range(100):
            with started([GHCPROF, *mode, *aim], stderr=subprocess.DEVNULL) as tool:
                time.sleep(chance.uniform(0, longest))
                assert tool.poll() in (None, 0)
                if tool.returncode is None:
                    programs |= bpf_programs(tool.pid)
                    children += descendants(tool.pid)
                tool.kill()
            assert target.poll() is None
        assert children and (programs or mode[0] == "dump")
        wait_until(lambda: not any(map(is_running, children)))
        wait_until(lambda: not programs & set(re.findall(r"^(\d+):", run([bpftool, "prog"]).stdout, re.M)))
        wait_until(lambda: own_code(target.pid) == code)
        assert not re.search(r"State:\t[Tt]|TracerPid:\t[1-9]", Path(f"/proc/{target.pid}/status").read_text())
        target.stdin.close()
        assert target.stdout.read() == "wrong answers 0\n" and target.wait() == 0


@pytest.mark.parametrize("events", ["cpu", "cpu,wall,alloc"])
def test_fake_haskell_registers_over_cyclic_and_garbage_stacks(events):
    program = GHC.program(["Impostor.hs", "impostor.c"], "-g")
    recording = launch([program], *DENSE, "-e", events, preexec_fn=capped)
    faked = recording.stacks().under("spin_with")
    assert "done" in recording.output and faked.total() > 2000
    assert recording.json["walk_ends"]["too_deep"] > 0 and faked.share("[incomplete]") > 0.9
    with started([program]) as process:
        wait_for_runtime(process.pid)
        dumps = [ghcprof("dump", "-p", process.pid, "--timeout", 0.05, status=None, preexec_fn=capped)
                 for _ in range(20)]
        assert all(dump.returncode in (0, 1) for dump in dumps)
        # A target that had already ended would give status 1 too, so one dump must have met the forged cycle.
        assert any(re.search(r"more than \S+ threads", dump.stderr) for dump in dumps), dumps[0].stderr


def test_a_library_truncated_while_it_is_read():
    library = next(GHC.plugin("-g").rglob("*.so")).read_bytes()
    chance = random.Random(4)
    for _ in range(30):
        Path("cut.so").write_bytes(library)
        with started([GHCPROF, "symbols", "cut.so"], stderr=subprocess.DEVNULL, preexec_fn=capped) as tool:
            time.sleep(chance.uniform(0, 0.015))
            os.truncate("cut.so", chance.randrange(len(library)))
            tool.communicate(timeout=60)
            assert tool.returncode in (0, 1)


def test_a_recorded_library_that_is_truncated():
    Path("burn.c").write_text((compilers.WORKLOADS / "burn.c").read_text())
    run(["gcc", "-O2", "-g", "-shared", "-fPIC", "burn.c", "-o", "burn.so"])
    script = """import ctypes, os
library = ctypes.CDLL('./burn.so')
library.c_entry(ctypes.c_long(200000000), ctypes.c_long(1))
os.truncate('burn.so', 100)
os.system('%s shares 0.6')
os._exit(0)""" % GHC.shares("-g")
    recording = launch(["/usr/bin/python3", "-c", script], preexec_fn=capped)
    assert recording.stacks("--process", "shares").share("Main.callerA") > 0.4
    assert recording.stacks("--process", "python*").total() > 100


def status_of(pid):
    return dict(line.split(":\t", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())


def test_capabilities_are_given_up_and_the_parser_has_none():
    with started([GHC.shares("-g"), "shares", 100]) as target:
        wait_for_runtime(target.pid)
        with started([GHCPROF, "record", "-p", target.pid, "-o", "r.data"], stderr=subprocess.DEVNULL) as tool:
            wait_until(Path("r.data").exists)
            for thread in os.listdir(f"/proc/{tool.pid}/task"):
                held = run(["capsh", "--decode=" + status_of(thread)["CapPrm"]]).stdout.strip().split("=")[1].split(",")
                assert set(held) <= {"cap_bpf", "cap_sys_ptrace", "cap_dac_read_search", "cap_checkpoint_restore",
                                     "cap_setuid", "cap_setgid", "cap_kill", "cap_dac_override"}
            parser = status_of(*descendants(tool.pid))
            assert (int(parser["CapPrm"], 16), parser["Seccomp"], parser["Uid"].split()[0]) == (0, "2", "65534")
            tool.send_signal(signal.SIGINT)
            assert tool.wait() == 0


def test_doctor_names_a_missing_capability():
    report = run(["setpriv", "--bounding-set=-bpf,-sys_admin", GHCPROF, "doctor"]).stdout
    assert "with ptrace" in report
    assert "CAP_BPF is missing" in report and "CAP_PERFMON is missing" not in report


def varint(number):
    groups = [number >> shift & 0x7f for shift in range(0, number.bit_length(), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def holds_word(data, word):
    """Raw, as a varint, as a signed one, or as text. The lowest bits may differ, by a pointer's tag or an added 1."""
    return any(form in data for form in (word.to_bytes(8, "little")[1:], varint(word)[1:], varint(2 * word)[1:],
                                         b"%x" % (word >> 4), b"%d" % (word // 10)))


def unpacked_chunks(data):
    """By docs/recording-format.md, for a file of one segment."""
    at = 12
    while at < len(data):
        stored = int.from_bytes(data[at + 4:at + 8], "little")
        yield subprocess.check_output(["zstd", "-dc"], input=data[at + 36:at + 36 + stored]) if stored else b""
        at += 36 + stored


def test_a_recording_holds_no_bytes_of_the_stack_or_heap():
    secret = 0x1122334455667788
    Path("Secret.hs").write_text("""import Foreign
deep :: Word64 -> Int -> Word64
deep s 0 = fromIntegral (length (show (3 ^ 5000000 + toInteger s)))
deep s n = deep s (n - 1) * s + 1
main = readLn >>= \\s -> print (deep s 100)""")
    recording = launch([GHC.program([Path("Secret.hs").absolute()], "-g")], "-e", "cpu,alloc,wall", input=str(secret))
    plain = b"".join(unpacked_chunks(recording.path.read_bytes()))
    assert recording.stacks("-e", "cpu").under("Main.deep").total() > 20
    # The same search finds what the file does hold.
    address = max(location.address for location in pprof.export(recording.path).location)
    assert b"Main.deep" in plain and holds_word(plain, address)
    assert not holds_word(plain, secret)


def test_a_source_path_that_is_a_fifo_is_not_opened():
    for name in ("Shares.hs", "burn.c"):
        shutil.copy(compilers.WORKLOADS / name, ".")
    GHC.run("ghc", "-v0", "-O", "-g", "-rtsopts", "Shares.hs", "burn.c", "-o", "shares")
    os.remove("Shares.hs")
    os.mkfifo("Shares.hs")
    recording = launch(["./shares", "shares", 0.2], "-o", "page.html", timeout=60)
    result = ghcprof("annotate", "worker", "-i", recording.path, timeout=60)
    assert "Shares.hs" in result.stderr and report_json(recording.path)["named"] > 0.9
