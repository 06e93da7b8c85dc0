"""ELF files with IPE data in each of GHC's formats, written byte by byte from docs/ghc-runtime.md."""
import array
import struct
import subprocess
from pathlib import Path

TEXT, DATA = 0x400000, 0x40000000
FUNCTION = struct.pack("<IIQII", 5, 1, 0, 14, 0) + bytes.fromhex("4c89f3ff65009090")
MAGIC = struct.pack("<Q", 0x4950450049504500)
FORMATS = ["9.2", "9.4", "9.6", "9.8", "9.8-zstd", "9.10", "9.10-zstd", "section", "section-zstd"]


def entry_address(index):
    return TEXT + len(FUNCTION) * index + 24


def fields(module, number):
    """Table name, label, file and span."""
    return f"f{number}x_info", f"f{number}x", f"src/M{module}.hs", f"{number + 1}:1-9"


class Data(bytearray):
    def add(self, block):
        self += bytes(-len(self) % 8)
        self += block
        return DATA + len(self) - len(block)


def module_node(data, form, module, first, count):
    strings, offsets = bytearray(), {}

    def text(value):
        if value not in offsets:
            offsets[value] = len(strings)
            strings.extend(value.encode() + b"\0")
        return offsets[value]
    unit, name, kind, description = text("pkg-1.0"), text(f"M{module}"), text("Int -> Int"), text("14")
    rows = []
    for number in range(count):
        table, label, file, span = fields(module, number)
        start = [text(table), 14 if form.startswith(("9.10", "section")) else description, kind, text(label)]
        rows.append(start + ([name, text(f"{file}:{span}")] if form in
                             ("9.2", "9.4") else [name, text(file), text(span), 0] if form[:3] in
                             ("9.6", "9.8") else [text(file), text(span)]))
    pointers = [entry_address(first + number) for number in range(count)]
    if form == "9.2":
        base = data.add(strings)
        data.add(b"".join(struct.pack("<8Q", pointer, *(base + offset for offset in row), 0)
                          for pointer, row in zip(pointers, rows)))
    elif form in ("9.4", "9.6"):
        data.add(struct.pack("<3Q", 0, data.add(strings), count) +
                 b"".join(struct.pack(f"<Q{len(row)}I", pointer, *row) for pointer, row in zip(pointers, rows)))
    else:
        blocks = [b"".join(array.array("I", row).tobytes() for row in rows), bytes(strings)]
        compressed, sectioned = form.endswith("zstd"), form.startswith("section")
        entries, texts = (data.add(MAGIC * sectioned +
                                   (subprocess.check_output("zstd", input=block) if compressed else block))
                          for block in blocks)
        data.add(
            bytes(8 * sectioned) +
            struct.pack("<8Q", 0, compressed, count, data.add(array.array("Q", pointers).tobytes()), entries,
                        len(blocks[0]), texts, len(strings)) +
            (b"" if form.startswith("9.8") else struct.pack("<II", unit, name)))


def write(path, form, modules, count):
    """An executable without symbols or sections, of `count` functions in each module."""
    data = Data(b"\xff" * 8)
    for module in range(modules):
        module_node(data, form, module, module * count, count)
    code = FUNCTION * (modules * count)
    header = struct.pack("<4s5B7xHHIQQQIHHHHHH", b"\x7fELF", 2, 1, 1, 0, 0, 2, 62, 1, TEXT, 64, 0, 0, 64, 56, 2, 64, 0,
                         0)
    header += struct.pack("<IIQQQQQQ", 1, 5, 256, TEXT, TEXT, len(code), len(code), 8)
    header += struct.pack("<IIQQQQQQ", 1, 6, 256 + len(code), DATA, DATA, len(data), len(data), 8)
    Path(path).write_bytes(header.ljust(256, b"\0") + code + data)
