"""Names from separate debug data, and `doctor`."""
import os
import shutil
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, Stacks, ghcprof, run
from support.recording import launch, started, wait_for_runtime

GHC = compilers.GHC_9_0
COMMAND = ["./program", "shares", 0.2]


@pytest.fixture(autouse=True)
def program(in_scratch_folder):
    """A stripped `program`, its debug data in debug/, and its build id."""
    Path("debug").mkdir()
    run(["objcopy", "--only-keep-debug", GHC.shares("-g"), "debug/program.debug"])
    run(["strip", GHC.shares("-g"), "-o", "program"])
    return run(["readelf", "-n", "program"]).stdout.split("Build ID: ")[1].split()[0]


def is_named(stacks):
    return stacks.share("Main.callerA") > 0.4


def test_a_debug_link():
    assert not is_named(launch(COMMAND).stacks())
    shutil.move("debug/program.debug", ".")
    run(["objcopy", "--add-gnu-debuglink=program.debug", "program"])
    assert is_named(launch(COMMAND).stacks())


def test_a_folder_by_build_id(program):
    os.renames("debug/program.debug", f"debug/.build-id/{program[:2]}/{program[2:]}.debug")
    assert is_named(launch(COMMAND, "--debug-dir", "debug").stacks())


def test_a_copy_supplied_later():
    recording = launch(COMMAND)
    os.remove("program")
    assert is_named(recording.stacks("--debug-file", GHC.shares("-g")))
    other = ghcprof("report", recording.path, "--debug-file", GHC.shares("-g", "-threaded"), status=None)
    assert "another build" in other.stderr and "Main.callerA" not in other.stdout


def test_the_wrong_debug_data_is_not_used(program):
    wrong = Path(f"debug/.build-id/{program[:2]}/{program[2:]}.debug")
    wrong.parent.mkdir(parents=True)
    shutil.copy(GHC.shares("-g", "-threaded"), wrong)
    os.remove("debug/program.debug")
    assert launch(COMMAND, "--debug-dir", "debug").stacks().share("Main.callerA") == 0


def test_debuginfod_only_when_asked(program):
    port = 8002
    # Older versions of the server listen on every address, so it gets a network of its own with only loopback.
    script = f"""ip link set lo up
        DEBUGINFOD_URLS= timeout 120 debuginfod -p {port} -d :memory: -F debug >log 2>&1 &
        until debuginfod-find debuginfo {program} >/dev/null 2>&1; do sleep 0.1; rm -rf cache; done; rm -rf cache
        "$@"; kill $!"""
    environment = {
        **os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{port}",
        "DEBUGINFOD_CACHE_PATH": f"{Path.cwd()}/cache"
    }
    for flags in ([], ["--debuginfod"]):
        run(["unshare", "--net", "sh", "-c", script, "sh", GHCPROF, "record", *flags, "-o", "r.data", "--", *COMMAND],
            env=environment, timeout=120)
        assert is_named(Stacks.of("r.data")) == bool(flags)


def test_doctor_on_this_machine_a_file_and_a_process():
    assert "can record here" in ghcprof("doctor").stdout
    advice = ghcprof("doctor", compilers.GHC_9_10.shares("-g", strip=True)).stdout
    assert all(word in advice for word in ("GHC 9.10", "cabal.project", "stack.yaml", "Nix", "-finfo-table-map"))
    with started([GHC.shares("-g", "-threaded", "-dynamic"), "shares", 100]) as process:
        wait_for_runtime(process.pid)
        report = ghcprof("doctor", "-p", process.pid).stdout
    assert "containers" in report and "DWARF" in report
    assert "holds no GHC runtime" in ghcprof("doctor", "/bin/true", status=1).stdout
