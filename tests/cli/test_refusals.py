"""What a command refuses before it needs any privilege."""
import pytest

from support.product import capped, ghcprof
from support.recording import started


@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "no target"),
    (["-a", "--by", "line"], 2, "--by takes function"),
    (["-a", "--window", "1h"], 2, "--window takes"),
    (["-a", "-o", "top.svg"], 2, "names a recording"),
])
def test_top(arguments, status, message):
    assert message in ghcprof("top", *arguments, status=status).stderr


def test_dump():
    with started(["sleep", 60]) as process:
        assert "not a GHC program" in ghcprof("dump", "-p", process.pid, status=1).stderr
    assert "no process" in ghcprof("dump", "-p", process.pid, status=1).stderr
    assert "-p PID" in ghcprof("dump", status=2).stderr


def test_input_past_a_limit_is_refused_quickly():
    with open("long.folded", "wb") as file:
        file.write(b"a;" * (9 << 20))
    assert "longer than" in ghcprof("report", "long.folded", status=1, preexec_fn=capped).stderr
    assert "larger than" in ghcprof("daemon", "--config", "/dev/zero", status=1, preexec_fn=capped).stderr
