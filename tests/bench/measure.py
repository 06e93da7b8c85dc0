"""What the benchmarks share: running a command for its cost, and printing figures beside their targets."""
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    output: str


def cost(command, statuses=(0,), **options):
    """CPU time covers the children that the command waited for."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdin=subprocess.DEVNULL, stdout=output,
                                   stderr=output, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    assert process.returncode in statuses, f"{command} gave {process.returncode}\n{text[-2000:]}"
    return Cost(wall, usage.ru_utime + usage.ru_stime, text)


def peak_mb(command):
    """Of the largest process. A direct child would count this interpreter's memory too."""
    return int(cost(["time", "-f", "\\n%M", *command]).output.split()[-1]) * 1024 / 1e6


class Table:
    def __init__(self, title):
        self.missed = 0
        print(f"\n== {title}", flush=True)

    def row(self, what, values, unit, at_most=None, at_least=None):
        """Prints a figure, or the median and range of several, and whether it meets its target."""
        values = list(values) if hasattr(values, "__iter__") else [values]
        median = statistics.median(values)
        spread = f"({min(values):.3g} to {max(values):.3g})" if len(values) > 1 else ""
        verdict = ""
        if at_most is not None or at_least is not None:
            met = median <= at_most if at_most is not None else median >= at_least
            target = f"at most {at_most:.3g}" if at_most is not None else f"at least {at_least:.3g}"
            verdict = f"{target}: {'met' if met else 'MISSED'}"
            self.missed += not met
        print(f"{what:<66} {median:>9.3g} {unit:<6} {spread:<22} {verdict}", flush=True)
        return median
