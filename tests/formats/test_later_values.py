"""Recordings as a later ghcprof may write them, encoded here from docs/recording-format.md alone."""
import gzip
import json
import struct
import zlib
from pathlib import Path

import pytest

from support.product import Stacks, ghcprof

CPU, LATER = 0, 40


def fields(*values):
    encoded = b""
    for value in values:
        if isinstance(value, str):
            encoded += value.encode() + b"\0"
            continue
        while value > 127:
            encoded += bytes([value & 127 | 128])
            value >>= 7
        encoded += bytes([value])
    return encoded


def record(kind, *values):
    return fields(kind, len(fields(*values))) + fields(*values)


def chunk(kind, *records):
    plain = b"".join(records)
    # A zstd frame of one raw block.
    stored = plain and b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<II", len(plain), len(plain) << 3 | 1)[:7] + plain
    header = struct.pack("<IIIIQQ", kind, len(stored), len(plain), zlib.crc32(stored), 0, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + stored


STRINGS = ["", "program", "Main.work", "label", "request-kind"]


def sample(event=CPU, lane=0, activity=0, walk_end=0, tags=(), shared=0, extra=()):
    pairs = [part for key, value in tags for part in (STRINGS.index(key), value)]
    return record(7, 2, lane, event, 1000, 0, 9, 1, 0, 0, activity, walk_end, 0, shared, 1,
                  len(tags), *pairs, 0, *extra)


def recording(*events, periods=(1000,), code_kind=0, chunks=b""):
    Path("later.data").write_bytes(
        b"\x89GHCPROF\2\0\0\0" + chunk(1, record(1, 1, 10 ** 18, len(periods), *periods, "", "", "", 0)) +
        chunk(2, *(record(2, text) for text in STRINGS[1:]), record(4, 1, 0, 0, 0, 0, 0, 9, 1, 1, 1, 0, 0),
              record(5, 2, *[0] * 14, code_kind, 1, 0, 0)) + chunks + chunk(3, *events) + chunk(4))
    return "later.data"


def report(path):
    result = ghcprof("report", path, "-f", "json")
    return json.loads(result.stdout), result.stderr


def test_nothing_is_said_of_a_recording_without_surprises():
    found, warnings = report(recording(sample(), sample()))
    assert (found["samples"], found["notes"]) == (2, []) and "newer" not in warnings
    assert "other" not in {**found["lost_by_cause"], **found["split"]}


@pytest.mark.parametrize("events, options, said", [
    ([sample(LATER, 0), sample(lane=1), sample(LATER, 0, shared=1), sample(lane=1)], {}, "events"),
    ([sample(), sample()], {"periods": [1000] + [0] * 39 + [7]}, "events"),
    ([sample(), record(99, 1, 2, 3), sample()], {}, "kinds of record"),
    ([sample(), sample()], {"chunks": chunk(99, b"anything")}, "kinds of record"),
    ([sample(extra=[0, 5, 6]), sample()], {}, "details"),
    ([sample(), sample()], {"code_kind": 99}, "kinds of code"),
])
def test_what_is_unknown_is_passed_over_and_named(events, options, said):
    path = recording(*events, **options)
    found, warnings = report(path)
    assert f"does not know: {said}" in warnings and f"does not know: {said}" in found["notes"][0]
    assert Stacks.of(path) == {("program", "Main.work"): 2}


def test_unknown_causes_and_activities_still_count():
    losses = record(8, 2, 0, 0, 0, 42, 3, *[0] * 39, 4, 1)
    found, warnings = report(recording(sample(), sample(activity=77), sample(walk_end=77), sample(), losses))
    assert (found["samples"], found["lost"], found["complete"], found["split"]["other"]) == (4, 8, 0.75, 0.25)
    assert (found["lost_by_cause"]["ring_full"], found["lost_by_cause"]["other"]) == (3, 5)
    assert all(what in warnings for what in ("causes of loss", "causes of incomplete stacks", "activities"))


def test_a_new_tag_needs_no_change_to_queries_or_exports():
    path = recording(sample(tags=[("request-kind", "A.B"), ("label", "x")]), sample(tags=[("request-kind", "C")]),
                     sample(tags=[("request-kind", "C")]), sample())
    assert Stacks.of(path, "--split", "request-kind,label") == {
        ("program", "label:x", "request-kind:A.B", "Main.work"): 1,
        ("program", "label:[none]", "request-kind:C", "Main.work"): 2,
        ("program", "label:[none]", "request-kind:[none]", "Main.work"): 1}
    timelines = json.loads(ghcprof("report", path, "-f", "speedscope", "--split", "request-kind").stdout)["profiles"]
    assert timelines[0]["name"] == "program pid:9 request-kind:C" and len(timelines) == 3
    assert "newer" not in ghcprof("report", path, "-f", "pprof", "-o", "out.pb.gz").stderr
    exported = gzip.decompress(Path("out.pb.gz").read_bytes())
    assert b"request_kind" in exported and b"A.B" in exported
    refusal = ghcprof("report", path, "--split", "stage", status=2).stderr
    assert "family or request-kind, not 'stage'" in refusal
