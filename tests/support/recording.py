"""Recording a workload, launched or attached, and comparing the profile with what the workload measured."""
import contextlib
import functools
import itertools
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from . import product
from .product import Stacks, as_recording_user, ghcprof, report_json, truth

# Four times the default rate: 3 points are then over four standard deviations in a run of a second or two.
DENSE = ("-F", 3989)
STATISTICS = ("+RTS", "-s", "-RTS")
serial = itertools.count()


class Stalled(Exception):
    """pytest.ini runs a test again after this failure, and after no other."""


@dataclass
class Recording:
    path: Path
    output: str
    screen: str
    stolen_seconds: float = 0

    @functools.cached_property
    def json(self):
        return report_json(self.path)

    def says(self, words):
        """Whether the screen has these words, wherever a long path made the summary break its lines."""
        return words in " ".join(self.screen.split())

    def stacks(self, *flags):
        return Stacks.of(self.path, *flags)

    def assert_complete(self, at_least=0.99):
        assert self.json["complete"] >= at_least, self.json["walk_ends"]

    @contextlib.contextmanager
    def against_the_clock(self):
        """While a host keeps a virtual CPU waiting, the workload's clock runs on and nothing is sampled.

        The kernel counts that time as stolen if the host tells it, and otherwise skips the ticks.
        """
        try:
            yield
        except AssertionError as miss:
            skipped, samples = self.json["lost_by_cause"]["skipped"], self.json["samples"]
            if skipped > 0.01 * samples or self.stolen_seconds > 0.03 * self.json["duration_seconds"]:
                raise Stalled(f"{skipped} ticks were skipped beside {samples} samples, and the host took "
                              f"{self.stolen_seconds:.2f} s: {miss}") from miss
            raise

    def assert_close(self, found, expected):
        with self.against_the_clock():
            assert_close(found, expected)

    def assert_true_shares(self, *flags):
        """The truths count the collections during each call, and add up to 1."""
        stacks = self.stacks("--gc", "caller", *flags)
        expected = truth(self.output)
        counts = {name: stacks.under("Main." + name).total() for name in expected}
        assert expected and sum(counts.values()) >= 0.9 * stacks.total(), (counts, stacks.most_common(5))
        self.assert_close({name: count / sum(counts.values()) for name, count in counts.items()}, expected)

    def runtime_seconds(self, part):
        """The CPU time of "GC" or "Total", for a command that ends with STATISTICS."""
        return float(re.search(rf"^ +{part} +time +([\d.]+)s", self.output, re.M)[1])

    def assert_gc_share(self, process):
        summary = report_json(self.path, "--process", process)
        self.assert_close(summary["split"], {"gc": self.runtime_seconds("GC") / self.runtime_seconds("Total")})
        self.assert_complete()
        assert summary["haskell_complete"] >= 0.995, summary["walk_ends"]


def assert_close(found, expected):
    print({name: (round(found[name], 3), share) for name, share in expected.items()})
    assert all(abs(found[name] - share) <= 0.03 for name, share in expected.items()), (found, expected)


def new_path():
    return Path(f"recording{next(serial)}.data").absolute()


def stolen_seconds():
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def with_usual_rate(flags):
    """The tests count on the samples of BPF's default rate, which is five times that of ptrace."""
    return ("-F", 997, *flags) if product.recording_prefix and not {"-F", "-e"} & set(flags) else flags


def launch(command, *flags, **options):
    path, stolen = new_path(), stolen_seconds()
    result = ghcprof("record", "-o", path, *with_usual_rate(flags), "--", *command, **options)
    return Recording(path, result.stdout + result.stderr, result.stderr, stolen_seconds() - stolen)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


@contextlib.contextmanager
def started(command, **options):
    """A process that is killed, if it still runs, when the block ends."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen([str(part) for part in (*as_recording_user(), *command)], stdout=subprocess.PIPE,
                          text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_runtime(pid):
    """Until the process has reserved the heap of a GHC program."""
    wait_until(lambda: "\n4200000000-" in Path(f"/proc/{pid}/maps").read_text())


def attach(command, *flags):
    path, stolen = new_path(), stolen_seconds()
    with started(command) as process:
        wait_for_runtime(process.pid)
        screen = ghcprof("record", "-o", path, *with_usual_rate(flags), "-p", process.pid).stderr
        output = process.stdout.read()
        assert process.wait() == 0
    return Recording(path, output, screen, stolen_seconds() - stolen)


def has_run(stack, *frames):
    """Whether the frames follow each other somewhere in the stack."""
    return any(stack[i:i + len(frames)] == frames for i in range(len(stack)))


def has_in_order(stack, *frames):
    rest = iter(stack)
    return all(frame in rest for frame in frames)
