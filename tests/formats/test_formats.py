"""A recording of each format version, as a release wrote it, still opens whole. Never write these files again."""
from pathlib import Path

import pytest

from support.product import ghcprof, report_json

VERSION_1 = Path(__file__).with_name("v1.data")
VERSION_2 = Path(__file__).with_name("v2.data")


@pytest.mark.parametrize("event, samples, total, top", [
    ("cpu", 167, 334669336, ("Main.spinLoop", 146292584, 49)),
    ("alloc", 194, 271398792, ("Main.worker", 143234480, 43)),
    ("wall", 36, 734693868, ("[foreign call]", 489795912, None)),
    ("calls", 1, 24, ("Main.allocMap", 24, 145)),
])
def test_version_1(event, samples, total, top):
    found = report_json(VERSION_1, "-e", event)
    assert (found["samples"], found["total"], found["allocated_bytes"], found["gc"]["collections"]) == \
        (samples, total, 271398792, 238)
    assert tuple(found["functions"][0][key] for key in ("name", "self", "line")) == top
    assert "cut short" not in ghcprof("report", VERSION_1).stderr


@pytest.mark.parametrize("event, samples, total, owner", [
    ("cpu", 305, 305917745, ("Interp.binop", 144433296, 124373116)),
    ("alloc", 143, 1185656952, ("Interp.binop", 555742352, 255459761)),
    ("wall", 17, 551020401, ("[unsampled]", 224489793, 0)),
])
def test_version_2(event, samples, total, owner):
    found = report_json(VERSION_2, "-e", event)
    assert (found["samples"], found["total"], found["allocated_bytes"], found["gc"]["collections"]) == \
        (samples, total, 1185656952, 1142)
    assert tuple(found["owners"][0][key] for key in ("name", "self", "inferred")) == owner
    assert report_json(VERSION_2, "--capability", 0)["samples"] == 304
    assert "does not know" not in ghcprof("report", VERSION_2).stderr


def test_the_promised_fields():
    found = report_json(VERSION_1)
    assert found["schema"] == 1 and set(found["split"]) == {"haskell", "gc", "rts", "c", "kernel"}
    assert {"samples", "lost", "lost_by_cause", "cpu_seconds", "allocated_bytes", "complete", "named"} <= set(found)
