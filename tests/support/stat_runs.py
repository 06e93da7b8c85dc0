"""Running `ghcprof stat`, and reading what it saves."""
import json
from collections import defaultdict
from pathlib import Path

from .product import ghcprof

WALL = "run//system//wall_seconds"


def saved(path):
    values = defaultdict(list)
    for label, value in json.loads(Path(path).read_text()):
        values["//".join(label)].append(value)
    return values


def script(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def stat(*command, flags=(), **options):
    """The command's result, and the report."""
    result = ghcprof("stat", "--report", "report.json", *flags, "--", *command, **options)
    return result, json.loads(Path("report.json").read_text())
