"""One busy service and eight short-lived programs a second, with the server and pushing on.

It takes a minute. SOAK_SECONDS=600 makes it a soak, in which a slow leak shows.
"""
import os
import subprocess
import time
from pathlib import Path

from support import compilers
from support.daemon import daemon, own_program, stored_samples
from support.pyroscope import Pyroscope
from support.recording import started

from .watch import cpu_seconds, megabytes

SECONDS = int(os.environ.get("SOAK_SECONDS", 60))
QUIET_SECONDS = min(30, SECONDS // 6)
PROCESSES = 5000 * SECONDS // 600
# A rotation names every address afresh, so a short run that rotated five times would measure mostly that.
ROTATE_SECONDS = max(120, SECONDS // 5)


def busy_seconds(service):
    """Of the recorded programs alone: the service, and the brief ones that have ended."""
    ticks = Path(f"/proc/{service.pid}/stat").read_text().split()[13:15]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(os.times()[2:4])


def run(table):
    service, brief = own_program(), own_program(compilers.GHC_9_0.shares("-g", "-dynamic"))
    readings = []
    with Pyroscope() as server, started([service, "stm", 10000]) as busy, \
            daemon(service.name, "--name", brief.name, "--push", server.url, "--rotate", ROTATE_SECONDS) as running:
        pid, start = running.process.pid, time.monotonic()
        for number in range(PROCESSES + 1):
            if number % (PROCESSES // 10) == 0:
                readings.append((cpu_seconds(pid), busy_seconds(busy), megabytes(pid, "RssAnon"),
                                 running.metrics()["ghcprof_open_fds"]))
            subprocess.run([brief, "shares", "0.03"], stdout=subprocess.DEVNULL, check=True)
            time.sleep(max(0, start + number * SECONDS / PROCESSES - time.monotonic()))
        time.sleep(2)
        quiet_start = cpu_seconds(pid), busy_seconds(busy)
        time.sleep(QUIET_SECONDS)
        quiet = (cpu_seconds(pid) - quiet_start[0]) / (busy_seconds(busy) - quiet_start[1])
        peak, metrics = megabytes(pid), running.metrics()
        running.stop()
        assert server.samples() == stored_samples()
    # In a soak, both just before a rotation, when the daemon holds the most.
    early, last = readings[4], readings[-1]
    table.row("busy cores, after the first 40%", (last[1] - early[1]) / (0.6 * SECONDS), "")
    table.row("CPU for each busy core, with eight starts a second",
              100 * (last[0] - early[0]) / (last[1] - early[1]), "%", at_most=0.2)
    table.row("  afterwards, with the service alone", 100 * quiet, "%", at_most=0.2)
    table.row("peak memory, with the symbolizer and mapped files", peak, "MB", at_most=100)
    table.row("growth of anonymous memory, after the first 40%", last[2] - early[2], "MB", at_most=2)
    table.row("  in all", (reading[2] for reading in readings[4:]), "MB")
    table.row("growth of open descriptors, after the first 40%", last[3] - early[3], "", at_most=2)
    samples = metrics['ghcprof_samples_total{event="cpu"}']
    table.row("stored, a sample", metrics["ghcprof_store_bytes"] / samples, "B")
    table.row("pushed, a sample", metrics["ghcprof_push_bytes_total"] / samples, "B")
    table.row("  uncompressed, as the server's limits count it", server.plain_bytes / samples, "B")
