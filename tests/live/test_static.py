"""The static executable, as an ordinary user, in a root that holds only it, the target and /proc."""
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.compilers import GHC_9_0
from support.heaps import as_the_runtime_counts, leaks, live_bytes
from support.product import ROOT, USER, Stacks, as_recording_user, report_json, run
from support.recording import Recording, started

STATIC = ROOT / "build/static/ghcprof"
LINKING = ("-optl-static", "-optl-pthread")


@pytest.fixture
def bare():
    """Gives the start of a command line that runs in the folder `root`."""
    Path("root/proc").mkdir(parents=True)
    shutil.copy(STATIC, "root")
    shutil.chown("root", USER, USER)
    return ["unshare", "--mount", "sh", "-c", 'mount -t proc proc root/proc && exec "$@"', "sh",
            ROOT / "build/tests/denying", "bpf,perf_event_open", "env", "-i", shutil.which("chroot"),
            f"--userspec={USER}:{USER}", "--groups=", "root"]


@pytest.mark.alone
def test_it_records_and_reports(bare):
    assert "NEEDED" not in run(["readelf", "-d", STATIC]).stdout
    shutil.copy(GHC_9_0.shares("-g", *LINKING), "root")
    result = run([*bare, "/ghcprof", "record", "--", "/shares", "shares", 6])
    recording = Recording(Path("root/ghcprof.data"), result.stdout, result.stderr)
    recording.assert_true_shares()
    recording.assert_complete()
    assert json.loads(run([*bare, "/ghcprof", "report", "-f", "json"]).stdout) == recording.json
    assert Path("root/ghcprof.html").stat().st_size > 10_000


def test_it_takes_a_heap_snapshot(bare):
    shutil.copy(leaks(GHC_9_0, *LINKING), "root")
    with started([*bare, "/leaks", "thunks", 200_000], stdin=subprocess.PIPE) as process:
        expected = live_bytes(process)
        run([*bare, "/ghcprof", "heap", "-p", process.pid])
    found = report_json("root/ghcprof-heap.data")
    assert as_the_runtime_counts(found) == pytest.approx(expected, rel=0.01)
    assert found["suspects"][0]["kind"] == "thunk_chain"


def test_it_samples_with_bpf_for_root():
    run([STATIC, "record", "--", GHC_9_0.shares("-g"), "shares", 0.5])
    assert report_json("ghcprof.data")["sampler"] == "bpf"
    assert Stacks.of("ghcprof.data").share("Main.callerA") > 0.4


@pytest.mark.full
@pytest.mark.parametrize("growth, status", [(1, 0), (2, 3)])
def test_the_job_in_the_guide(without_root, growth, status):
    guide = (ROOT / "docs/guides.md").read_text().split("## A job in CI")[1]
    for side, size in (("old", 1_000_000), ("new", 1_000_000 * growth)):
        Path(side).mkdir()
        Path(side, "bench.hs").write_text(f"main = print (length (show [1 .. {size} :: Int]))")
        run(["ghc", "-v0", "-O", "-rtsopts", "bench.hs"], cwd=side)
    shutil.copy(STATIC, ".")
    run([*as_recording_user(), "env", f"PATH={Path.cwd()}:/usr/bin", "sh", "-ec",
         "\n".join(re.findall("^    (.*)", guide, re.M))], status=status)
    assert all(Path(name).exists() for name in ("profile.html", "change.html", "report.md"))


def test_it_says_what_it_lacks():
    Path("wide.folded").write_bytes("main;work 1\n".encode("utf-16"))
    for command in (["report", "wide.folded"], ["symbols", "--debuginfod=http://127.0.0.1:1", STATIC],
                    ["daemon", "--dir", "store", "--listen", "127.0.0.1:0"]):
        result = run(["unshare", "--pid", "--kill-child", "--mount-proc", STATIC, *command], status=None, timeout=60)
        assert result.returncode and "the static ghcprof" in result.stderr, (command, result.stderr)
