"""What ghcprof heap says to a target that it cannot use."""
from pathlib import Path

from support.product import GHCPROF, ghcprof
from support.recording import started


def test_a_process():
    with started(["sleep", 60]) as process:
        assert "not a GHC program" in ghcprof("heap", "-p", process.pid, status=1).stderr
    assert "no process" in ghcprof("heap", "-p", process.pid, status=1).stderr
    assert list(Path().iterdir()) == []


def test_usage():
    for arguments in ([], ["-p", 1, "--core", "core"], ["-p", 1, "--", "true"]):
        assert "give one of" in ghcprof("heap", *arguments, status=2).stderr
    assert "live" not in ghcprof("record", "-e", "live", "--", "true", status=2).stderr.replace("'live'", "")


def test_a_core_file():
    assert "No such file" in ghcprof("heap", "--core", "missing", status=1).stderr
    for path in (GHCPROF, "/dev/null", "."):
        assert "not a core file" in ghcprof("heap", "--core", path, status=1).stderr


def test_a_command():
    assert "ran no GHC program" in ghcprof("heap", "--", "true", status=125).stderr
    ghcprof("heap", "--", "./missing", status=127)
