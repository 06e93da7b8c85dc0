"""The workload Pauses, and what a runtime says of its own collections: in +RTS -s, and in its eventlog."""
import re
import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

STOP_THREAD = 2
GC_START, GC_END, REQUEST_SEQUENTIAL, REQUEST_PARALLEL, BLOCK, HEAP_SIZE, GC_STATS = 9, 10, 11, 12, 18, 50, 53


def pauses_program(ghc, *flags, strip=False):
    eventlog = ["-eventlog"] if ghc.series == "9.0" else []
    # The last -with-rtsopts takes the place of -T.
    return ghc.program(["Pauses.hs", "spin.c"], "-g", "-with-rtsopts=-A1m", *eventlog, *flags, strip=strip)


def collections_by_generation(statistics):
    return [int(count) for count in re.findall(r"^ +Gen +\d+ +(\d+) colls", statistics, re.M)]


def events_by_capability(path):
    """Lists of kind, seconds and payload."""
    data, sizes = Path(path).read_bytes(), {}
    at = len(b"hdrbhetb")
    while data[at:at + 4] == b"etb\0":
        kind, sizes[kind], description = struct.unpack_from(">HhI", data, at + 4)
        at += 12 + description
        at += 4 + struct.unpack_from(">I", data, at)[0] + 4
    at = data.index(b"datb", at) + 4
    events, capability = defaultdict(list), None
    while data[at:at + 2] != b"\xff\xff":
        kind, time_ns = struct.unpack_from(">HQ", data, at)
        at, size = at + 10, sizes[kind]
        if size < 0:
            at, size = at + 2, struct.unpack_from(">H", data, at)[0]
        if kind == BLOCK:
            capability = struct.unpack_from(">H", data, at + 12)[0]
        events[capability].append((kind, time_ns / 1e9, data[at:at + size]))
        at += size
    return events


@dataclass
class Collection:
    requested: float
    started: float
    generation: int
    ended: float = 0
    heap_bytes: int = 0

    @property
    def sync_seconds(self):
        return self.started - self.requested

    @property
    def pause_seconds(self):
        return self.ended - self.requested


def logged_collections(path):
    """Only the capability that leads a collection logs its statistics."""
    collections = []
    for events in events_by_capability(path).values():
        requested = started = led = None
        for kind, time, payload in events:
            if kind in (REQUEST_SEQUENTIAL, REQUEST_PARALLEL):
                requested = time
            elif kind == GC_START:
                started = time
            elif kind == GC_STATS:
                led = Collection(requested or started, started, struct.unpack_from(">H", payload, 4)[0])
                collections.append(led)
            elif kind == GC_END and led and not led.ended:
                led.ended, requested = time, None
            elif kind == HEAP_SIZE and led:
                led.heap_bytes = struct.unpack_from(">Q", payload, 4)[0]
    return sorted(collections, key=lambda collection: collection.started)
