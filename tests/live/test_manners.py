"""How record treats its user: sudo, exit statuses, signals, the terminal, files and refusals."""
import os
import pty
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, ROOT, Stacks, ghcprof, report_json, run
from support.recording import launch, started, wait_for_runtime, wait_until

GHC = compilers.GHC_9_0
NOBODY = 65534
AS_NOBODY = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]


def shares(scale):
    return GHC.command(GHC.shares("-g"), "shares", scale)


@pytest.fixture
def home(monkeypatch):
    """A folder of an ordinary user, with a copy of ghcprof that this user can run."""
    with tempfile.TemporaryDirectory(prefix="ghcprof-home-") as folder:
        shutil.copy(GHCPROF, folder)
        os.chown(folder, NOBODY, NOBODY)
        monkeypatch.chdir(folder)
        yield Path(folder)


def through_sudo(home, *command, **options):
    """The rule that lets this user run sudo exists only in a private mount namespace."""
    rule = 'mount -t tmpfs -o mode=755 none /etc/sudoers.d && echo "nobody ALL=NOPASSWD:ALL" >/etc/sudoers.d/rule'
    return run(["unshare", "--mount", "sh", "-c", rule + ' && exec "$@"', "sh", *AS_NOBODY, "env", "-i", f"HOME={home}",
                f"PATH={home}/.ghcup/bin:/usr/bin:/bin", "TASTE=lemon", "sudo", *command], **options)


def test_under_sudo_the_command_and_the_files_are_the_users(home):
    wrapper = home / ".ghcup/bin/ghc"
    wrapper.parent.mkdir(parents=True)
    wrapper.write_text('#!/bin/sh\necho "$(id -u) $(id -G) $HOME $TASTE ${SUDO_USER:-}"\nexec /usr/bin/ghc "$@"\n')
    wrapper.chmod(0o755)
    result = through_sudo(home, "./ghcprof", "record", "--", "ghc", "-e", "length [1 .. 30000000]")
    assert result.stdout == f"{NOBODY} {NOBODY} {home} lemon \n30000000\n"
    assert [Path(name).stat().st_uid for name in ("ghcprof.data", "ghcprof.html")] == [NOBODY, NOBODY]
    assert "GHC" in run([*AS_NOBODY, "./ghcprof", "report"]).stdout


def test_under_sudo_it_writes_only_where_the_user_may(home):
    Path("closed").mkdir()
    result = through_sudo(home, "./ghcprof", "record", "-o", "closed/r.data", "--", "touch", "ran", status=125)
    assert "closed/r.data" in result.stderr and not Path("ran").exists() and not os.listdir("closed")


@pytest.mark.parametrize("command, status", [(["true"], 0), (["sh", "-c", "exit 7"], 7), (["/"], 126),
                                             (["sh", "-c", "kill -SEGV $$"], 139), (["no-such-program"], 127)])
def test_the_commands_status_passes_through(command, status):
    ghcprof("record", "-o", "r.data", "--", *command, status=status)


def test_the_command_has_the_standard_streams_and_no_other_descriptor():
    result = ghcprof("record", "-o", "r.data", "--", "sh", "-c", "cat; ls /proc/$$/fd", input="typed\n")
    assert result.stdout.split() == ["typed", "0", "1", "2"]


def test_a_duration_ends_the_sampling_and_not_the_command():
    recording = launch(shares(2), "-d", "0.3")
    worked_seconds = sum(map(int, re.findall(r"^raw caller. (\d+)", recording.output, re.M))) / 1e12
    assert recording.json["duration_seconds"] < 1 < worked_seconds


def is_recording(path):
    return Path(path).exists() and report_json(path)["samples"] > 50


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_whole_output_and_the_target_running(number):
    with started(shares(100)) as target:
        wait_for_runtime(target.pid)
        with started([GHCPROF, "record", "-p", target.pid, "-o", "r.data", "-o", "r.folded"]) as profiler:
            wait_until(lambda: is_recording("r.data"))
            profiler.send_signal(number)
            assert profiler.wait() == 0
        assert target.poll() is None
    assert Stacks.parse(Path("r.folded").read_text()) == Stacks.of("r.data")
    assert ghcprof("report", "r.data").stderr == ""


def read_to_end(terminal):
    text = b""
    try:
        while chunk := os.read(terminal, 65536):
            text += chunk
    except OSError:
        pass
    return text.decode()


def test_on_a_terminal_it_shows_progress_and_ctrl_c_reaches_the_command():
    terminal, theirs = pty.openpty()
    command = ["setsid", "--ctty", "sh", "-c", 'stty rows 40 cols 120; exec "$@"', "sh", GHCPROF, "record", "--",
               "sh", "-c", 'test -t 0 && test -t 1 && exec "$@"', "sh", *shares(100)]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env={
            **os.environ, "TERM": "xterm"
    }) as p:
        os.close(theirs)
        wait_until(lambda: is_recording("ghcprof.data"))
        os.write(terminal, b"\x03")
        screen = read_to_end(terminal)
    os.close(terminal)
    assert p.returncode == 128 + signal.SIGINT
    for text in ("ghcprof: recording", "9.0.2", "complete", "Allocated", "Main.mkBox", "Shares.hs:",
                 "Wrote ghcprof.data", "Wrote ghcprof.html"):
        assert text in screen


def test_an_existing_recording_is_kept():
    Path("r.data").write_text("precious")
    ghcprof("record", "-o", "r.data", "--", "true")
    assert Path("r.data.old").read_text() == "precious"


def assert_refused(result, *words):
    assert len(result.stderr.splitlines()) == 1 and all(word in result.stderr for word in words), result.stderr
    assert not list(Path().glob("*.data*")) and not Path("ran").exists()


@pytest.mark.parametrize("flags", [["--sampler", "bpf"], ["-a"], ["--cgroup", "/"], ["--count", "Main.main"]], ids=str)
def test_what_needs_privilege_is_refused(home, flags):
    result = run([*AS_NOBODY, "./ghcprof", "record", *flags, "--", "touch", "ran"], status=125)
    assert_refused(result, "needs root", "sudo")


def test_no_such_process():
    assert_refused(ghcprof("record", "-p", 2 ** 22 + 1, status=1), "no process 4194305", "pgrep")


def test_a_process_that_is_not_haskell():
    with started(["sleep", 60]) as process:
        assert_refused(ghcprof("record", "-p", process.pid, status=1), "not a GHC program", "-a")


def test_an_unwritable_output():
    assert_refused(ghcprof("record", "-o", "missing/r.data", "--", "touch", "ran", status=125), "missing/r.data")


def test_an_unsafe_kernel():
    """This personality makes uname report Linux 2.6."""
    command = ["setarch", "--uname-2.6", GHCPROF, "record"]
    result = run([*command, "--sampler", "bpf", "--", "touch", "ran"], status=125)
    assert_refused(result, "5.15", "--allow-unsafe-kernel")
    for flags, sampler in ([], "ptrace"), (["--allow-unsafe-kernel"], "bpf"):
        run([*command, *flags, "-o", f"{sampler}.data", "--", "true"])
        assert report_json(f"{sampler}.data")["sampler"] == sampler


def test_a_runtime_whose_layout_cannot_be_confirmed():
    """An unused bit in the prefix of each store to rRet hides the runtime's heap check, and it runs as before."""
    program, count = re.subn(rb"([\x49\x4d])(\x89[\x85\x8d\x95\x9d]\x90\x03\0\0)",
                             lambda store: bytes([store[1][0] | 2]) + store[2], GHC.shares("-g").read_bytes())
    assert count
    Path("odd").write_bytes(program)
    Path("odd").chmod(0o755)
    with started(GHC.command("./odd", "shares", 100)) as process:
        wait_for_runtime(process.pid)
        assert_refused(ghcprof("record", "-d", 1, "-p", process.pid, status=1), "layout", "supported GHC")
    recording = launch(GHC.command("./odd", "shares", 0.3))
    assert recording.says("cannot confirm") and recording.stacks().share("Main.callerA") == 0
    assert recording.stacks("--process", "odd").share("[incomplete]") > 0.9


@pytest.mark.parametrize("user, sampler", [(AS_NOBODY, "ptrace"), pytest.param([], "bpf", marks=pytest.mark.full)],
                         ids=["nobody", "root"])
def test_the_demo_finds_the_slow_pass(home, user, sampler):
    run([*user, "env", f"HOME={home}", ROOT / "packaging/run-demo", "demo"])
    assert report_json("demo/demo.data")["sampler"] == sampler
    assert Stacks.of("demo/demo.data").share("SlowPlugin.slowPass") > 0.15
    assert "SlowPlugin.slowPass" in Path("demo/demo.svg").read_text()
    assert report_json("demo/demo.data")["build"]["plugin_lines"][0]["name"].endswith("Target.hs:402")
