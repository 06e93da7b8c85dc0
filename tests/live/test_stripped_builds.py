"""Stripped programs from the compilers that no test root has, against what their own runtime and the kernel say."""
import json
import re
import select
import subprocess
from pathlib import Path

import pytest

from support import compilers
from support.product import ghcprof
from support.recording import DENSE, STATISTICS, launch, started, wait_until


@pytest.fixture(params=["8.10.7", "9.2.5", "9.8.4"])
def version(request):
    if not compilers.PANDOC_BY_GHC[request.param].exists():
        pytest.skip("tests/tools/set-up-compilers needs micromamba, mamba or conda to fetch this build")
    return request.param


def converting(version, sections, **options):
    return [*compilers.pandoc_command(sections, compilers.PANDOC_BY_GHC[version], **options), *STATISTICS]


def bytes_allocated(statistics):
    return int(re.search(r"([\d,]+) bytes allocated", statistics)[1].replace(",", ""))


def test_record(version):
    recording = launch(converting(version, 800), *DENSE)
    recording.assert_gc_share("pandoc")
    assert [process["ghc_version"] for process in recording.json["processes"] if process["haskell"]] == [version]
    assert recording.json["allocated_bytes"] == pytest.approx(bytes_allocated(recording.output), rel=0.01)
    recording.assert_close({"rate": recording.json["samples"] / DENSE[1] / recording.runtime_seconds("Total")},
                           {"rate": 1})


def test_alloc(version):
    recording = launch(converting(version, 1500), "-e", "alloc")
    recording.assert_complete()
    assert recording.json["samples"] > 100
    assert recording.stacks().total() == pytest.approx(bytes_allocated(recording.output), rel=0.01)
    assert recording.json["gc"]["collections"] == sum(map(int, re.findall(r"(\d+) colls,", recording.output)))


def waiting_system_calls(pid):
    """For each OS thread, the number of the call that it waits in, or "running"."""
    return {int(task.name): (task / "syscall").read_text().split()[0] for task in Path(f"/proc/{pid}/task").iterdir()}


def test_dump(version):
    """With its work done, the main thread waits for room in a pipe, beside the runtime's I/O and timer managers."""
    poll, epoll_waits = "7", ("232", "281")
    with started(converting(version, 300, output="-"), stderr=subprocess.PIPE) as process:
        assert select.select([process.stdout], [], [], 300)[0]
        wait_until(lambda: "running" not in waiting_system_calls(process.pid).values())
        calls = waiting_system_calls(process.pid)
        found = json.loads(ghcprof("dump", "-p", process.pid, "-f", "json").stdout)
        page, statistics = process.communicate()
    assert process.returncode == 0 and page.count("<h2") == 300
    assert found["ghc_version"] == version and all(group["complete"] for group in found["groups"])
    io_manager, timer_manager, main = sorted(found["threads"], key=lambda thread: thread["id"])
    assert [thread["state"] for thread in (io_manager, timer_manager, main)] == ["foreign_call", "foreign_call", "io"]
    assert calls[io_manager["os_thread"]] in epoll_waits and calls[timer_manager["os_thread"]] == poll
    assert timer_manager["label"] == ("TimerManager" if version == "9.8.4" else None)
    assert main["allocated_bytes"] == pytest.approx(bytes_allocated(statistics), rel=0.01)
