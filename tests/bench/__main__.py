"""`python3 -m bench [NAME]...` runs tests/bench/bench_NAME.py, or all of them. Each has a `run(table)`."""
import importlib
import os
import sys
import tempfile
from pathlib import Path

from .measure import Table

names = sys.argv[1:] or sorted(path.stem[len("bench_"):] for path in Path(__file__).parent.glob("bench_*.py"))
missed = 0
for name in names:
    module = importlib.import_module(f"bench.bench_{name}")
    table = Table(name)
    with tempfile.TemporaryDirectory(prefix="ghcprof-bench-") as folder:
        os.chdir(folder)
        module.run(table)
        os.chdir("/")
    missed += table.missed
print(f"\n{missed} targets missed")
