"""What people pass on carries no command-line arguments unless they ask."""
import gzip
from pathlib import Path

import pytest

from support.built_recording import Process, Samples, build
from support.page_payload import page_payload
from support.product import ghcprof

SECRET = "--db-password=hunter2"


@pytest.fixture
def recording():
    return build("r.data", Samples("main/Main.main", 5, Process("server", 7, SECRET)),
                 Samples("main/Main.main", 5, Process("client", 8, SECRET)),
                 command=f"ghcprof record -- server {SECRET}")


def content(path):
    raw = Path(path).read_bytes()
    if path.endswith(".html"):
        return raw + page_payload(path)
    return gzip.decompress(raw) if path.endswith(".gz") else raw


@pytest.mark.parametrize("output", ["p.html", "p.svg", "p.folded", "p.speedscope.json", "p.trace.json", "p.pb.gz"])
def test_a_report(recording, output):
    ghcprof("report", recording, "-o", output)
    assert b"server" in content(output) and b"hunter2" not in content(output)


@pytest.mark.parametrize("output", ["p.html", "p.svg", "p.folded", "p.md", "p.json"])
def test_a_comparison(recording, output):
    ghcprof("diff", recording, recording, "-o", output)
    assert b"Main.main" in content(output) and b"hunter2" not in content(output)


@pytest.mark.parametrize("output", ["p.html", "p.speedscope.json"])
def test_they_are_shown_when_asked_for(recording, output):
    ghcprof("report", recording, "-o", output, "--show-arguments")
    assert SECRET.encode() in content(output)
