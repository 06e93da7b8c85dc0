"""ghcprof heap on real programs, against the runtime's own figures and against leaks that were planted."""
import os
import random
import re
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import compilers
from support.compilers import GHC_9_0, GHC_9_10
from support.heaps import as_the_runtime_counts, bytes_by_class, leaks, live_bytes, planted, snapshot
from support.product import GHCPROF, Stacks, ghcprof, report_json, run
from support.recording import started, wait_until

SIZE = 200_000
ITEM_BYTES = 24
# What +RTS -hT calls the runtime's own objects.
RUNTIME_NAMES = {"ARR_WORDS": "[byte array]", "COMPACT_NFDATA": "[compact region]", "STACK": "[stack]",
                 "BCO": "[bytecode]", "MUT_ARR_PTRS": "[array]", "THUNK_SELECTOR": "[selector thunk]",
                 "THUNK": "(thunk)", "FUN": "(function)"}


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def line_of(text):
    lines = (compilers.WORKLOADS / "Leaks.hs").read_text().splitlines()
    return 1 + next(number for number, line in enumerate(lines) if text in line)


@pytest.mark.each_value
@pytest.mark.parametrize("flags", [(), ("-c",), ("-G3",)], ids=str)
def test_live_bytes_are_the_runtimes(ghc, flags):
    with planted(ghc, "mixed", SIZE // 4, *flags) as process:
        found = snapshot("-p", process.pid)
        resident = int(re.search(r"^Rss: +(\d+)", Path(f"/proc/{process.pid}/smaps_rollup").read_text(), re.M)[1]) << 10
    assert as_the_runtime_counts(found) == pytest.approx(process.live_bytes, rel=0.01)
    assert found["resident_bytes"] == pytest.approx(resident, rel=0.1)
    assert found["suspects"] == []


@pytest.mark.full
@pytest.mark.parametrize("flags, strip", [((), True), (("-prof",), False), (("-dynamic",), False),
                                          (("-threaded",), True)], ids=str)
def test_other_builds(ghc, flags, strip):
    with planted(ghc, "mixed", SIZE // 4, program=leaks(ghc, *flags, strip=strip)) as process:
        found = snapshot("-p", process.pid)
    assert as_the_runtime_counts(found) == pytest.approx(process.live_bytes, rel=0.01)
    assert bytes_by_class()["Main.Item"] > SIZE // 4 * ITEM_BYTES


@pytest.mark.one_case
def test_the_non_moving_collector_keeps_the_same_objects(ghc):
    """Its own count rounds each object up to the size of its slot, so the copying collector's is the truth."""
    with planted(ghc, "mixed", SIZE // 4) as copying, planted(ghc, "mixed", SIZE // 4, "-xn") as process:
        assert as_the_runtime_counts(snapshot("-p", process.pid)) == pytest.approx(copying.live_bytes, rel=0.01)


def last_census(path):
    samples = re.findall(r"BEGIN_SAMPLE.*\n((?:.*\t\d+\n)+)END_SAMPLE", Path(path).read_text())
    return Counter({name: int(size) for name, size in re.findall(r"(.*)\t(\d+)", samples[-1])})


def assert_shares_agree(census):
    """The runtime's census counts a pinned block whole, as a byte array."""
    ours, theirs = Counter({"[byte array]": report_json("heap.data")["memory"]["pinned_waste"]}), Counter()
    for name, size in bytes_by_class().items():
        ours[name[name.rfind(" ") + 1:] if name.endswith(("(thunk)", "(function)")) else name] += size
    for name, size in census.items():
        kind = next((RUNTIME_NAMES[prefix] for prefix in RUNTIME_NAMES if name.startswith(prefix)), None)
        theirs[kind or name.split(":", 1)[-1]] += size
    large = [name for name in {*ours, *theirs} if max(ours[name] / ours.total(), theirs[name] / theirs.total()) > 0.05]
    assert len(large) >= 3
    assert {name: ours[name] / ours.total() for name in large} == pytest.approx(
        {name: theirs[name] / theirs.total() for name in large}, abs=0.02)


@pytest.mark.one_case
def test_constructors_have_the_shares_of_the_runtimes_census(ghc):
    with planted(ghc, "mixed", SIZE // 4) as process:
        snapshot("-p", process.pid)
    # The timer asks for a census, and the next collection takes it. Each one ends in a pause for input.
    with planted(ghc, "mixed", SIZE // 4, "-hT", "-i0.005", "-V0.001", "-A256m") as process:
        process.stdin.close()
        process.wait()
    assert_shares_agree(last_census("leaks.hp"))


PLANTED = {
    "thunks": ("thunk_chain", SIZE, "Main.Account", f"Leaks.hs:{line_of('the chain')})"),
    "slices": ("slices", SIZE // 200, "Data.ByteString.Internal", "8.0 kB"),
    "constant": ("constant", None, "Main.squares", "evaluated only in part"),
    "stack": ("deep_stack", 2 * SIZE, "[stack]", "descend"),
    "threads": ("blocked_threads", SIZE // 40, "[thread]", "Leaks.hs"),
    "strings": ("strings", None, "GHC.Types.:", "24 B each"),
    "pinned": ("pinned_blocks", None, "[byte array]", "blocks"),
    "stable": ("stable_pointers", SIZE // 20, "[stable pointers]", "not been freed"),
}


@pytest.mark.each_value
@pytest.mark.parametrize("strip", [False, full(True)])
@pytest.mark.parametrize("leak", PLANTED)
def test_a_planted_leak_is_the_first_suspect(ghc, leak, strip):
    kind, count, holder, words = PLANTED[leak]
    with planted(ghc, leak, SIZE, program=leaks(ghc, strip=strip)) as process:
        found = snapshot("-p", process.pid)
    first = found["suspects"][0]
    assert (first["kind"], len(found["suspects"])) == (kind, 1)
    assert first["bytes"] > 0.9 * process.live_bytes
    assert as_the_runtime_counts(found) == pytest.approx(process.live_bytes, rel=0.01)
    assert count is None or first["count"] == pytest.approx(count, rel=0.01)
    if not strip:
        assert holder in first["path"] and words in first["text"]
    assert ghcprof("report", "heap.data").stdout.startswith("Suspect 1")


def test_every_view_reads_a_snapshot_and_diff_says_what_grew():
    with planted(GHC_9_10, "map", SIZE // 4) as process:
        ghcprof("heap", "-p", process.pid)
        process.stdin.write("\n")
        process.stdin.flush()
        live_bytes(process)
        assert snapshot("-p", process.pid, path="later.data")["suspects"] == []
    assert Path("ghcprof-heap.html").stat().st_mode & 0o777 == 0o600
    items = Stacks.of("ghcprof-heap.data").where(lambda stack: stack[-1] == "Main.Item")
    assert [(stack[1], stack[-2], size) for stack, size in items.items()] == [
        ("[thread: map]", "Data.Map.Internal.Bin", SIZE // 4 * ITEM_BYTES)]
    for form in ("summary", "top", "tree", "svg", "html", "speedscope", "pprof"):
        ghcprof("report", "later.data", "-f", form, "-o", "view")
    assert not re.search(r"% in \[", ghcprof("report", "later.data", "--ignore", "Main.Item").stdout)
    assert "Main.Item (constructor" in ghcprof("report", "later.data", "-f", "top", "--by", "closure").stdout
    assert re.search(r"\+1\.2 MB.*Main\.Item", ghcprof("diff", "ghcprof-heap.data", "later.data").stdout)


def test_the_file_holds_none_of_the_heaps_data():
    with planted(GHC_9_10, "slices", SIZE) as process:
        ghcprof("heap", "-p", process.pid, "-o", "heap.json", "-o", "heap.folded", "-o", "heap.data")
    assert "xxxx" not in Path("heap.json").read_text() + Path("heap.folded").read_text()
    assert Path("heap.data").stat().st_size < 20_000


@pytest.mark.one_case
def test_what_only_a_running_thread_holds_is_found(ghc):
    with planted(ghc, "loop", SIZE // 4) as process:
        for _ in range(8):
            snapshot("-p", process.pid)
            assert bytes_by_class()["Main.Item"] == pytest.approx(SIZE // 4 * ITEM_BYTES, rel=0.02)


def is_traced(pid):
    return "\nTracerPid:\t0" not in Path(f"/proc/{pid}/status").read_text()


@pytest.mark.parametrize("compiler, snapshots", [(GHC_9_10, 10), *(full(ghc, 200) for ghc in compilers.ALL)],
                         ids=str)
def test_a_busy_program_stays_right_though_ghcprof_is_killed(compiler, snapshots):
    chance, size = random.Random(19), SIZE // 10
    program = leaks(compiler, *(() if compiler == GHC_9_10 else ("-threaded",)))
    with planted(compiler, "busy", size, "-N2", "-qg", program=program) as process:
        for turn in range(snapshots):
            start = time.monotonic()
            if turn % 2 == 0:
                snapshot("-p", process.pid)
                took = time.monotonic() - start
                # The two threads share a table, and each has a version of it that is partly its own.
                assert size * ITEM_BYTES <= bytes_by_class()["Main.Item"] <= 4.1 * size * ITEM_BYTES
                continue
            with started([GHCPROF, "heap", "-p", process.pid, "-o", "cut.data"], stderr=subprocess.DEVNULL) as killed:
                # Half of them die at any moment, and half as soon as the target is seen to be paused.
                if turn % 4 == 1:
                    time.sleep(chance.random() * took)
                while turn % 4 == 3 and killed.poll() is None and not is_traced(process.pid):
                    pass
        os.set_blocking(process.stdout.fileno(), False)
        earlier = os.read(process.stdout.fileno(), 1 << 20).decode().split()
        os.set_blocking(process.stdout.fileno(), True)
        assert set(earlier) | {process.stdout.readline().strip() for _ in range(6)} == {"right"}


@pytest.mark.one_case
def test_a_command_is_kept_at_its_peak(ghc):
    command = ghc.command(leaks(ghc), "peak", SIZE)
    found = snapshot("--", "sh", "-c", '"$@"; exit 0', "sh", *command)
    assert found["processes"][0]["name"] == "leaks"
    assert bytes_by_class()["Main.Item"] >= 0.8 * SIZE * ITEM_BYTES
    ghcprof("heap", "-o", "heap.data", "--", "sh", "-c", '"$@"; exit 7', "sh", *command, status=7)


def test_garbage_at_the_end_does_not_displace_the_peak():
    """Without major collections, only the size of the old generation says when to look."""
    found = snapshot("--", leaks(GHC_9_0), "drip", SIZE, "+RTS", "-O1g")
    assert found["suspects"][0]["count"] > 0.7 * SIZE


@pytest.mark.full
@pytest.mark.alone
def test_the_peak_is_kept_on_a_crowded_machine():
    """There a burst can pass between the decision to copy and the copy, and it does not look fast."""
    command = ("--", leaks(GHC_9_0), "drip", SIZE, "+RTS", "-O1g")

    def leaked(number):
        ghcprof("heap", "-o", f"{number}.data", *command)
        return sum(suspect["count"] for suspect in report_json(f"{number}.data")["suspects"][:1])
    with ThreadPoolExecutor(4 * len(os.sched_getaffinity(0))) as pool:
        counts = list(pool.map(leaked, range(40)))
    assert min(counts) > 0.7 * SIZE, counts


@pytest.mark.parametrize("flags", [(), full(("-threaded",))], ids=str)
def test_a_core_file_gives_what_its_process_does(flags):
    program = shutil.copy(leaks(GHC_9_0, *flags), "leaks")
    with started([Path(program).absolute(), "thunks", SIZE], stdin=subprocess.PIPE) as process:
        live_bytes(process)
        live = snapshot("-p", process.pid)
        run(["gcore", "-o", "core", process.pid])
    core = Path(f"core.{process.pid}")
    found = snapshot("--core", core)
    assert found["live_bytes"] == pytest.approx(live["live_bytes"], rel=0.001)
    assert found["suspects"] == live["suspects"] != []
    Path("cut").write_bytes(core.read_bytes()[:1 << 20])
    assert "cut short" in ghcprof("heap", "--core", "cut", status=1).stderr
    shutil.copy("/bin/sh", program)
    assert "has changed" in ghcprof("heap", "--core", core, status=1).stderr


def test_a_name_as_it_is_printed_is_a_pattern():
    with planted(GHC_9_0, "thunks", SIZE) as process:
        snapshot("-p", process.pid)
    stacks = Stacks.of("heap.data")
    name = next(name for name, _ in bytes_by_class().most_common() if name.endswith(" (thunk)"))
    assert Stacks.of("heap.data", "--focus", name).total() == stacks.where(lambda stack: name in stack).total()
    assert not any(name in stack for stack in Stacks.of("heap.data", "--hide", name))


def test_it_refuses_before_the_pause_where_memory_is_short():
    Path("meminfo").write_text("MemAvailable:  20000 kB\n")
    with planted(GHC_9_10, "map", SIZE) as process:
        error = run(["unshare", "--mount", "sh", "-c", 'mount --bind meminfo /proc/meminfo && exec "$@"', "sh",
                     GHCPROF, "heap", "-p", process.pid], status=1).stderr
    assert re.search(r"needs about [\d.]+ MB of memory.*only 20\.5 MB is free", error)
    assert not list(Path().glob("ghcprof-heap*"))


@pytest.mark.full
def test_ghci_with_a_real_library(ghc):
    ghc.install("libghc-aeson-dev")
    script = ["import Data.Aeson", "import GHC.Stats", "import System.Mem",
              "data Tree = Leaf | Node Tree Value Tree",
              "let grow n = if n == 0 then Leaf else Node (grow (n - 1)) (toJSON [n, n :: Int]) (grow (n - 1))",
              "let size t = case t of { Leaf -> 0; Node a v b -> size a + length (show (encode v)) + size b }",
              "let tree = grow 12", "size tree",
              'mapM_ (const performMajorGC) [1 .. 3] >> getRTSStats >>= '
              'putStrLn . ("\\nlive " ++) . show . gcdetails_live_bytes . gc']
    command = ghc.command("ghc", "--interactive", "-v0", "-ignore-dot-ghci", "-package", "aeson",
                          "+RTS", "-T", "-hT", "-i0.5", "-RTS")
    with started(command, stdin=subprocess.PIPE) as process:
        print(*script, sep="\n", file=process.stdin, flush=True)
        live = live_bytes(process)
        found = snapshot("-p", process.pid)
        # The runtime takes a census only after it has run for a while.
        print("System.Timeout.timeout 2000000 (Control.Exception.evaluate (length [0 :: Integer ..]))",
              file=process.stdin, flush=True)
        process.stdin.close()
        process.wait()
    assert as_the_runtime_counts(found) == pytest.approx(live, rel=0.01)
    assert found["suspects"] == []
    assert bytes_by_class()["[bytecode]"] > 0
    assert_shares_agree(last_census(next(Path().glob("*.hp"))))


@pytest.mark.parametrize("version", ["9.2.5", full("9.8.4"), full("8.10.7"), full("9.10.3")])
def test_stripped_pandoc_has_no_unknown_object(version):
    with started(compilers.pandoc_command(3000, compilers.PANDOC_BY_GHC[version])) as process:
        wait_until(lambda: int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) >
                   100_000)
        found = snapshot("-p", process.pid)
    assert found["live_objects"] > 100_000
    assert any(name.startswith("Text.Pandoc.") for name in bytes_by_class())
