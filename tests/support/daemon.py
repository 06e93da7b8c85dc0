"""A daemon that keeps only the programs that its test starts."""
import contextlib
import os
import re
import shutil
import subprocess
import urllib.error
import urllib.request
import uuid
from pathlib import Path

from . import compilers
from .product import GHCPROF, assert_no_symbolizer_report, report_json
from .recording import wait_until

LOCAL = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def own_program(source=None):
    """A copy under a name that nothing else on the machine has."""
    return Path(shutil.copy(source or compilers.GHC_9_0.shares("-g"), f"p{uuid.uuid4().hex[:10]}")).absolute()


class Daemon:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_for_log(self, text, times=1):
        wait_until(lambda: self.log.read_text().count(text) >= times or self.process.poll() is not None)
        assert self.log.read_text().count(text) >= times, self.log.read_text()

    @property
    def url(self):
        return "http://127.0.0.1:" + re.findall(r"listening on port (\d+)", self.log.read_text())[-1]

    def get(self, path, status=200, **request):
        try:
            answer = LOCAL.open(urllib.request.Request(self.url + path, **request), timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            body = answer.read()
        assert answer.status == status, body[:300]
        return body

    def metrics(self):
        return {
            name: float(value)
            for name, value in re.findall(r"^(ghcprof\S+) (\S+)$",
                                          self.get("/metrics").decode(), re.M)
        }

    def samples(self):
        return self.metrics()['ghcprof_samples_total{event="cpu"}']

    def settled_metrics(self):
        """Once the programs have ended. A request for a profile returns only after a flush."""
        self.get("/debug/pprof/profile?seconds=1")
        return self.metrics()

    def wait_for_samples(self, count):
        wanted = self.samples() + count
        wait_until(lambda: self.samples() >= wanted)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.log.read_text()


@contextlib.contextmanager
def daemon(name, *flags, folder="store", prefix=(), environment=()):
    log = Path(f"daemon-{uuid.uuid4().hex[:6]}.log")
    command = [*prefix, GHCPROF, "daemon", "--dir", folder, "--listen", 0, *(["--name", name] if name else []), *flags]
    with log.open("w") as file, subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stderr=file,
                                                 env={**os.environ, "no_proxy": "*", **dict(environment)}) as process:
        try:
            running = Daemon(process, log)
            running.wait_for_log("recording into")
            yield running
            if process.poll() is None:
                running.stop()
        finally:
            process.kill()
    assert_no_symbolizer_report(log.read_text(errors="replace"))


def stepped_clock(offset):
    """The environment in which libfaketime sets the wall clock of the daemon alone, until step_clock is called."""
    step_clock(offset)
    return {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "NO_FAKE_STAT": "1",
        "FAKETIME_TIMESTAMP_FILE": str(Path("offset").absolute()),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    }


def step_clock(offset):
    Path("next").write_text(offset + "\n")
    os.replace("next", "offset")


def as_service():
    """The prefix that gives a daemon the user nobody and the capabilities of the packaged unit, and its folder."""
    unit = (compilers.ROOT / "packaging/ghcprof.service").read_text()
    wanted = ",".join("+" + name[4:].lower() for name in re.search("^AmbientCapabilities=(.*)", unit, re.M)[1].split())
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        wanted += ",+sys_admin"
    Path("store").mkdir()
    os.chown("store", 65534, 65534)
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--no-new-privs",
            f"--inh-caps=-all,{wanted}", f"--ambient-caps={wanted}", f"--bounding-set=-all,{wanted}"]


def stored_samples(folder="store", *flags):
    return report_json(folder, *flags)["samples"]
