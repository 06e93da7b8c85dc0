"""Recordings written from a list of stacks, so that a test knows every figure and needs no sampler.

They are in version 1 of docs/recording-format.md, which every release reads, unless a sample has tags.
"""
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

EVENTS = ["cpu", "alloc", "wall", "calls"]
ACTIVITIES = ["haskell", "gc"]
PERIOD = 1_000_000
START_SECONDS = 1_700_000_000
BOOT_NS = 10**9
BLOCK_BYTES = 1 << 16


@dataclass(frozen=True)
class Process:
    name: str = "app"
    pid: int = 100
    arguments: str = ""
    haskell: bool = True


@dataclass
class Samples:
    """`count` samples of one stack, root first, each a millisecond after the sample before.

    A frame is `package/Module.function`, a C function or a `[marker]`, and may end in `@LINE`.
    """
    stack: str
    count: int
    process: Process = Process()
    thread: int = 1
    label: str = ""
    capability: int = 0
    event: str = "cpu"
    weight: int = PERIOD
    tags: tuple = ()
    activity: str = "haskell"


def numbers(*values):
    encoded = bytearray()
    for value in values:
        while value >= 0x80:
            encoded.append(value & 0x7f | 0x80)
            value >>= 7
        encoded.append(value)
    return bytes(encoded)


def texts(*values):
    return b"".join(value.encode() + b"\0" for value in values)


def record(tag, fields):
    return numbers(tag, len(fields)) + fields


def zstd_frame(plain):
    """Its blocks are stored as they are, which needs no compressor."""
    blocks = [plain[start:start + BLOCK_BYTES] for start in range(0, len(plain), BLOCK_BYTES)]
    return struct.pack("<IBI", 0xfd2fb528, 0xa0, len(plain)) + b"".join(
        (len(block) << 3 | (i + 1 == len(blocks))).to_bytes(3, "little") + block for i, block in enumerate(blocks))


def chunk(kind, plain=b"", first_ns=0, last_ns=0):
    stored = zstd_frame(plain) if plain else b""
    header = struct.pack("<IIIIQQ", kind, len(stored), len(plain), zlib.crc32(stored), first_ns, last_ns)
    return header + struct.pack("<I", zlib.crc32(header)) + stored


class Definitions:
    def __init__(self):
        self.records = bytearray()
        self.strings, self.processes, self.locations = {"": 0}, {}, {}

    def define(self, table, key, tag, fields):
        if key not in table:
            table[key] = len(table)
            self.records += record(tag, fields)
        return table[key]

    def string_ids(self, *values):
        return numbers(*(self.define(self.strings, value, 2, texts(value)) for value in values))

    def process(self, process):
        command_line = f"./{process.name} {process.arguments}".strip()
        names = self.string_ids(process.name, command_line, "/", "", "9.6.6", "")
        return self.define(self.processes, process, 4, names + numbers(process.pid, 1, BOOT_NS, process.haskell, 0, 0))

    def location(self, frame):
        name, _, line = frame.partition("@")
        package, _, function = name.rpartition("/")
        module = function.lstrip("~").rpartition(".")[0] if package else ""
        source = module + ".hs" if module else ""
        kind = 0 if package else 4 if function.startswith("[") else 2
        flags = 2 if "<0x" in function else 1 if function.startswith("~") else 0
        names = self.string_ids(function, function, package, module, "", source, source)
        return self.define(self.locations, frame, 5,
                           names + numbers(0, len(self.locations), 0, 1, int(line or 0), 0, 0, 0, kind, 1, flags, 0))


def build(path, *groups, command="ghcprof record", start_seconds=START_SECONDS):
    """Writes the groups of Samples one after another, and gives the path."""
    definitions, events, end_ns = Definitions(), [], BOOT_NS
    version = 2 if any(group.tags for group in groups) else 1
    for group in groups:
        frames = [definitions.location(frame) for frame in group.stack.split(";")]
        fields = numbers(0, EVENTS.index(group.event), group.weight, definitions.process(group.process),
                         group.process.pid + group.capability, group.thread)
        activity = ACTIVITIES.index(group.activity)
        if version == 1:
            fields += numbers(group.capability + 1, 0, 0, activity, 0, 0, 0, len(frames)) + texts(group.label)
        else:
            fields += numbers(0, 0, activity, 0, 0, 0, len(frames), len(group.tags))
            fields += b"".join(definitions.string_ids(key) + texts(value) for key, value in group.tags)
        fields += numbers(*frames)
        for step, count in ((PERIOD if events else BOOT_NS + PERIOD // 2, 1), (PERIOD, group.count - 1)):
            events.append(record(7, numbers(2 * step) + fields) * count)
        end_ns += group.count * PERIOD
    periods = [min((group.weight for group in groups if group.event == event), default=0) for event in EVENTS]
    segment = numbers(BOOT_NS, start_seconds * 10**9, len(periods), *periods) + texts(command, "host", "6.1") + b"\0"
    Path(path).write_bytes(b"\x89GHCPROF" + struct.pack("<I", version) + chunk(1, record(1, segment)) +
                           chunk(2, bytes(definitions.records)) + chunk(3, b"".join(events), BOOT_NS, end_ns) +
                           chunk(4))
    return path
