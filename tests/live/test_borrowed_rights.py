"""A copy of ghcprof that is setuid, or has capabilities, lends an ordinary user nothing but sampling."""
import contextlib
import os
import pty
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import compilers
from support.product import AS_USER, GHCPROF, USER, Stacks, report_json, run
from support.recording import started, wait_for_runtime, wait_until

EVERY_CAPABILITY = "cap_bpf,cap_perfmon,cap_sys_ptrace,cap_dac_read_search,cap_checkpoint_restore,cap_sys_admin," \
    "cap_dac_override+ep"
SECRET = "only-root-reads-this"


@pytest.fixture(autouse=True)
def home(monkeypatch, in_scratch_folder):
    """The user's folder, with ghcprof, and with a file and a folder that are closed to the user."""
    with tempfile.TemporaryDirectory(prefix="ghcprof-rights-") as folder:
        os.chown(folder, USER, USER)
        monkeypatch.chdir(folder)
        # A sanitized build cannot run from a process that its own user may not trace.
        shutil.copy(GHCPROF.parent.parent / "ghcprof" if GHCPROF.parent.name == "sanitize" else GHCPROF, "ghcprof")
        Path("secret").write_text(f"{SECRET} 1\n")
        Path("secret").chmod(0o600)
        Path("closed").mkdir()
        yield Path(folder)


@pytest.fixture
def capable():
    run(["setcap", EVERY_CAPABILITY, "ghcprof"])


def as_user(*arguments, **options):
    return run([*AS_USER, "./ghcprof", *arguments], **options)


def program(name):
    return Path(shutil.copy(compilers.GHC_9_0.shares("-g"), name)).absolute()


@contextlib.contextmanager
def running(name, *prefix):
    with started([*prefix, program(name), "shares", 1000]) as process:
        wait_for_runtime(process.pid)
        yield process.pid


@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=["setuid", "setgid"])
@pytest.mark.parametrize("arguments", [["stat", "--", "touch", "ran"], ["record", "-o", "secret", "--", "touch", "ran"],
                                       ["report", "secret"]], ids=lambda arguments: arguments[0])
def test_setuid_and_setgid_are_refused(mode, arguments):
    os.chmod("ghcprof", mode)
    result = as_user(*arguments, status=1)
    assert "setuid or setgid" in result.stderr and not result.stdout
    assert not Path("ran").exists() and SECRET in Path("secret").read_text()


@pytest.mark.parametrize("arguments", [
    "stat --stdin secret -- cat", "stat -- cat secret", "report secret", "diff secret secret", "annotate f -i secret",
    "symbols secret", "daemon --config secret --check", "record -o r.data -- cat secret",
    "stat -o closed/r.json -- true", "record -o closed/r.data -- true", "record -o secret -- true",
    "daemon --dir closed/store --name none"])
def test_named_files_get_the_users_own_rights(capable, arguments):
    result = as_user(*arguments.split(), status=None, timeout=20)
    assert result.returncode and "Permission denied" in result.stderr and SECRET not in result.stdout + result.stderr
    assert not os.listdir("closed") and SECRET in Path("secret").read_text()


def test_programs_and_debug_folders_get_the_users_own_rights(capable):
    Path("closed/debug").mkdir()
    program("closed/shares")
    Path("closed").chmod(0o700)
    assert "Permission denied" in as_user("doctor", "closed/shares", status=1).stderr
    assert "Permission denied" in as_user("record", "--debug-dir", "closed/debug", "--", "true", status=2).stderr
    assert "Permission denied" in as_user("record", "--", "closed/shares", "shares", 0.01, status=126).stderr


def test_the_debuginfod_cache_gets_the_users_own_rights(capable, home):
    """The client makes its cache before it asks the server, which here is an empty folder."""
    run(["strip", program("bare")])
    for cache, made in (("open", True), ("closed/cache", False)):
        as_user("doctor", f"--debuginfod=file://{home}/closed", "bare",
                env={**os.environ, "DEBUGINFOD_CACHE_PATH": str(home / cache)})
        assert Path(cache).exists() == made


def capabilities(status, kind):
    return int(re.search(rf"Cap{kind}:\t(\w+)", status)[1], 16)


def test_a_command_that_does_not_sample_holds_nothing(capable):
    result = as_user("stat", "-s", "-e", "page-faults", "--", "sh", "-c", "cat /proc/$PPID/status")
    assert "ghcprof" in result.stdout and capabilities(result.stdout, "Prm") == 0
    assert re.search(r"page-faults(:u)? +\d", result.stderr), result.stderr


@pytest.mark.parametrize("command", [["stat"], ["record"], ["top", "--plain"]], ids=lambda words: words[0])
def test_a_child_has_the_users_environment_and_no_capability(capable, command):
    result = as_user(*command, "--", "sh", "-c", 'echo "[$LD_LIBRARY_PATH $TMPDIR]"; cat /proc/$$/status',
                     env={**os.environ, "LD_LIBRARY_PATH": "/mine", "TMPDIR": "/scratch"})
    assert "[/mine /scratch]" in result.stdout and capabilities(result.stdout, "Prm") == 0


def test_the_pager_and_what_starts_it_hold_nothing(capable):
    as_user("record", "-o", "r.data", "--", program("mine"), "shares", 0.2)
    ours, terminal = pty.openpty()
    subprocess.run([*map(str, AS_USER), "./ghcprof", "annotate", "worker", "-i", "r.data"], stdout=terminal, timeout=60,
                   env={**os.environ, "PAGER": "grep -h CapPrm /proc/$$/status /proc/$PPID/status >held"}, check=True)
    os.close(ours)
    os.close(terminal)
    assert [capabilities(line, "Prm") for line in Path("held").read_text().splitlines()] == [0, 0]


def test_another_users_process_is_refused(capable):
    with running("theirs") as pid:
        for arguments in (["record", "-d", 0.2], ["top", "-d", 0.2], ["dump"], ["doctor"]):
            result = as_user(*arguments, "-p", pid, status=1)
            assert re.search(rf"may not \w+ .*process {pid}: .* sudo", result.stderr) and "Main." not in result.stdout


def test_the_users_own_process_is_served_by_every_event(capable):
    with running("mine", *AS_USER) as pid:
        as_user("record", "-e", "cpu,alloc,wall", "-d", 1.5, "-p", pid)
        assert "Main." in as_user("dump", "-p", pid).stdout
    for event in ("cpu", "alloc", "wall"):
        assert Stacks.of("ghcprof.data", "-e", event).under("Main.callerA"), event
    as_user("record", "--count", "Main.allocMap", "--", "./mine", "alloc", 1)
    assert Stacks.of("ghcprof.data", "-e", "calls").total() == 160


def beside_two_programs(*command, first=""):
    """Runs `command` in a PID namespace that holds only root's program `theirs` and the user's `mine`."""
    script = f"""{first}
        {program('theirs')} shares 1000 & {shlex.join(map(str, AS_USER))} {program('mine')} shares 1000 &
        until [ "$(grep -ls ^4200000000- /proc/[0-9]*/maps | wc -l)" -ge 2 ]; do sleep 0.02; done
        "$@" """
    return run(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, "sh", *command],
               timeout=60)


def process_names(path):
    return {process["name"] for process in report_json(path)["processes"]}


def test_the_whole_machine_is_the_users_own_processes(capable):
    result = beside_two_programs(*AS_USER, "./ghcprof", "record", "-a", "-e", "cpu,alloc,wall", "-d", 1.5)
    assert process_names("ghcprof.data") == {"mine"} and "only your own processes" in result.stderr
    for event in ("cpu", "alloc", "wall"):
        assert {stack[0] for stack in Stacks.of("ghcprof.data", "-e", event)} == {"mine"}
    screen = beside_two_programs(*AS_USER, "./ghcprof", "top", "-a", "-d", 1.5).stdout
    assert "mine" in screen and "theirs" not in screen


def test_a_cgroup_is_the_users_own_processes(capable):
    mount = run(["findmnt", "-nfo", "TARGET", "-t", "cgroup2"]).stdout.strip()
    group = tempfile.mkdtemp(prefix="ghcprof-rights-", dir=mount)
    try:
        os.chmod(group, 0o755)
        beside_two_programs(*AS_USER, "./ghcprof", "record", "--cgroup", group, "-d", 1,
                            first=f"echo 0 >{group}/cgroup.procs")
    finally:
        wait_until(lambda: not Path(group, "cgroup.procs").read_text())
        os.rmdir(group)
    assert process_names("ghcprof.data") - {"ghcprof", "ghcprof-symbols", "exe"} == {"mine"}


DAEMON = ["sh", "-c", '"$@" 2>log & until grep -qs "recording into" log || ! kill -0 $!; do sleep 0.02; done; '
          "sleep 1; kill $!; wait $!", "sh"]


def test_the_daemon_keeps_the_users_own_processes(capable):
    beside_two_programs(*DAEMON, *AS_USER, "./ghcprof", "daemon", "--dir", "store", "-F", 499)
    assert process_names("store") == {"mine"}


@pytest.mark.parametrize("on_file", [False, True], ids=["plain file", "file with capabilities"])
def test_capabilities_that_the_unit_hands_down_serve_for_every_process(on_file):
    unit = (Path(__file__).parents[2] / "packaging/ghcprof.service").read_text()
    names = re.search(r"^AmbientCapabilities=(.*)", unit, re.M)[1].lower().split()
    handed = ",".join("+" + name.removeprefix("cap_") for name in names)
    if on_file:
        run(["setcap", ",".join(names) + "+ep", "ghcprof"])
    beside_two_programs(*DAEMON, *AS_USER, "--no-new-privs", "--inh-caps", handed, "--ambient-caps", handed,
                        "./ghcprof", "daemon", "--dir", "store", "-F", 499)
    assert process_names("store") == {"mine", "theirs"}
    assert Stacks.of("store", "--process", "theirs").under("Main.callerA")


def test_doctor_suggests_the_least_that_works(home):
    os.rename("ghcprof", "it's a copy")
    doctor = [*AS_USER, "./it's a copy", "doctor"]
    command = shlex.split(run(doctor).stdout.splitlines()[-1])
    assert command[:2] == ["sudo", "setcap"] and command[3:] == [str(home / "it's a copy")]
    names = command[2].removesuffix("+ep").split(",")
    record = [*AS_USER, "./it's a copy", "record", "--sampler", "bpf", "--", program("mine"), "shares", 0.2]
    for name in names:
        run(["setcap", ",".join(set(names) - {name}) + "+ep", command[3]])
        if name != "cap_perfmon" or "cap_sys_admin" not in names:
            run(record, status=125)
    run(command[1:])
    assert "can record here" in run(doctor).stdout
    run(record, stdin=subprocess.DEVNULL)
    assert Stacks.of("ghcprof.data").under("Main.callerA")
