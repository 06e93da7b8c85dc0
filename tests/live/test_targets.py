"""Every kind of target, through forks, containers and files that vanish; and every tick accounted for."""
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, ghcprof, report_json, run
from support.recording import (DENSE, Recording, attach, launch, started, wait_for_runtime, wait_until)

GHC = compilers.GHC_9_6


def shares(scale=0.5, *flags):
    return GHC.command(GHC.shares("-g", *flags), "shares", scale)


def assert_names_and_shares(recording, *flags):
    recording.assert_true_shares("--process", "shares", *flags)


def test_descendants_that_exist_and_that_come_later():
    program = shlex.join(shares())
    with started(["sh", "-c", f"{program} >/dev/null & echo $!; wait; {program}"]) as shell:
        first = int(shell.stdout.readline())
        wait_for_runtime(first)
        ghcprof("record", "-o", "r.data", *DENSE, "-p", shell.pid)
        recording = Recording(Path("r.data"), shell.stdout.read(), "")
    pids = {row["pid"] for row in recording.json["processes"] if row["name"] == "shares"}
    assert len(pids) == 2 and first in pids
    assert_names_and_shares(recording, "--pid", (pids - {first}).pop())


def test_everything_keeps_ghc_programs_alone():
    with started(["sh", "-c", "while :; do :; done"]) as bystander, started(shares(30)) as running:
        wait_for_runtime(running.pid)
        recording = launch(["sh", "-c", 'echo pid $$; exec "$@"', "sh", *shares()], *DENSE, "-a")
    later = int(re.search(r"pid (\d+)", recording.output)[1])
    pids = {row["pid"] for row in recording.json["processes"]}
    assert {running.pid, later} <= pids and bystander.pid not in pids
    assert recording.json["other_ticks"] > 100
    assert_names_and_shares(recording, "--pid", later)


@pytest.fixture
def cgroup():
    mount = run(["findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"]).stdout.split()[0]
    folder = Path(mount) / f"ghcprof-test-{os.getpid()}"
    folder.mkdir()
    yield folder
    wait_until(lambda: not (folder / "cgroup.procs").read_text())
    folder.rmdir()


def test_a_cgroup_holds_only_its_members(cgroup):
    with started(shares(30)) as outsider:
        recording = launch(["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh", *shares()], *DENSE,
                           "--cgroup", cgroup)
    assert outsider.pid not in {row["pid"] for row in recording.json["processes"]}
    assert_names_and_shares(recording)


NEW_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def test_a_program_that_starts_outside_a_cgroup_gives_no_event(cgroup):
    program = shlex.join([str(compilers.GHC_9_0.shares("-g")), "alloc", "0.7"])
    script = f"{program} & echo $$ >{cgroup}/cgroup.procs; echo member $$; exec {program}"
    # The namespace keeps a ghcprof that fails this test away from the rest of the machine.
    output = run([*NEW_NAMESPACE, GHCPROF, "record", "-o", "r.data", "-e", "cpu,alloc,wall", "--cgroup", cgroup, "--",
                  "sh", "-c", script]).stdout
    recording, member = Recording(Path("r.data"), output, ""), re.search(r"member (\d+)", output)[1]
    for event in ("cpu", "alloc", "wall"):
        stacks = recording.stacks("-e", event)
        assert stacks.under("Main.allocMap") and stacks == recording.stacks("-e", event, "--pid", member), event


@pytest.mark.parametrize("outer, inner, target", [([], NEW_NAMESPACE, []), (NEW_NAMESPACE, [], []),
                                                  (NEW_NAMESPACE, NEW_NAMESPACE, ["-a"])],
                         ids=["target", "profiler", "both"])
def test_pid_namespaces(outer, inner, target):
    result = run([*outer, GHCPROF, "record", "-o", "r.data", *DENSE, *target, "--", *inner, *shares()])
    recording = Recording(Path("r.data"), result.stdout, result.stderr)
    assert_names_and_shares(recording)
    assert all((row["pid"] < 100) == bool(outer) for row in recording.json["processes"])


@pytest.mark.parametrize("replaced", [False, True], ids=["deleted", "replaced"])
def test_an_executable_that_is_gone_keeps_its_names(replaced):
    shutil.copy(GHC.shares("-g"), "shares")
    with started(GHC.command("./shares", "shares", 1)) as process:
        wait_for_runtime(process.pid)
        os.unlink("shares")
        if replaced:
            shutil.copy(compilers.SHELLCHECK, "shares")
        ghcprof("record", "-o", "r.data", *DENSE, "-p", process.pid)
        assert_names_and_shares(Recording(Path("r.data"), process.stdout.read(), ""))


def assert_samples_have_their_files(recording, processes):
    summary = recording.json
    assert summary["walk_ends"]["no_file"] + recording.stacks().under("[unknown]").total() < 0.01 * summary["samples"]
    recording.assert_complete()
    assert sum(row["haskell"] for row in summary["processes"]) >= processes


@pytest.mark.full
def test_two_hundred_short_compilers(ghc):
    Path("Small.hs").write_text("module Small where\nsmall :: Int\nsmall = 1\n")
    loop = "for i in $(seq 200); do ghc -v0 -fno-code -fforce-recomp Small.hs; done"
    assert_samples_have_their_files(launch(ghc.command("sh", "-c", loop)), 200)


@pytest.mark.one_case
def test_a_cabal_build_with_its_c_compiler_and_linker(ghc):
    for name in ("Foreign.hs", "foreign.c"):
        shutil.copy(compilers.WORKLOADS / name, name)
    Path("example.cabal").write_text("cabal-version: 2.4\nname: example\nversion: 0\nexecutable example\n"
                                     "  main-is: Foreign.hs\n  c-sources: foreign.c\n"
                                     "  build-depends: base, containers\n  default-language: Haskell2010\n")
    Path("config").write_text("")
    recording = launch(ghc.command("env", f"HOME={Path.cwd()}", "cabal", "--config-file=config", "build", "--offline"))
    assert_samples_have_their_files(recording, 3)
    compiler = recording.stacks("--process", "cc1")
    assert compiler.where(lambda stack: "main" in stack).total() > 0.5 * compiler.total() > 5


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("how", [launch, attach])
def test_samples_add_up_to_the_cpu_time_with_every_core_busy(ghc, how):
    program = ghc.program(["Foreign.hs", "foreign.c"], "-g", "-threaded")
    recording = how(ghc.command(program, "everywhere", 800, "+RTS", "-N"), "-F", 997)
    summary = report_json(recording.path, "--process", "foreign")
    assert summary["lost_by_cause"]["ring_full"] == summary["lost_by_cause"]["queue_full"] == 0
    # The program sleeps between its start and the work that it measures.
    busy_seconds = recording.stacks("--process", "foreign", "--since", "+1s").total() / 997
    with recording.against_the_clock():
        assert busy_seconds == pytest.approx(float(re.search(r"cpu_seconds (.*)", recording.output)[1]), rel=0.03)


def test_the_allocated_bytes_match_the_runtimes(ghc):
    recording = launch([*ghc.command(ghc.shares("-g"), "shares", 0.5), "+RTS", "-t", "--machine-readable"])
    expected = int(re.search(r'"bytes allocated", "(\d+)"', recording.output)[1])
    assert recording.json["allocated_bytes"] == pytest.approx(expected, rel=0.01)
