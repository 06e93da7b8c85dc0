"""The daemon's store, server and settings."""
import os
import random
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from support import compilers, pprof
from support.daemon import as_service, daemon, own_program, step_clock, stepped_clock, stored_samples
from support.product import GHCPROF, Stacks, ghcprof, report_json, run
from support.recording import Recording, started, wait_until

FOREVER = 1000


@pytest.mark.one_case
def test_programs_that_come_and_go_are_found_by_time(ghc):
    program, other = own_program(ghc.shares("-g")), own_program()
    runs = []
    with daemon(program.name, "-F", 3989, "--rotate", 1, "--label", "team=a b"):
        for scenario in ("shares", "spin"):
            start = time.time()
            runs.append((ghc.run(program, scenario,
                                 0.8).stdout, ("--since", f"@{start}", "--until", f"@{time.time()}")))
            run([other, "stm", 0.1])
        time.sleep(1.5)
        wait_until(lambda: len(list(Path("store").glob("*.data"))) > 2)
        for output, span in runs:
            Recording(Path("store"), output, "").assert_true_shares(*span)
        assert "Main.spinner" in ghcprof("diff", "store", "store", "--before", ".." + runs[0][1][3],
                                         "--after", runs[1][1][1] + "..").stdout
    assert {stack[0] for stack in Stacks.of("store", "--since", "10m")} == {program.name}
    assert not any(path.stat().st_mode & 0o007 for path in (Path("store"), *Path("store").iterdir()))


def test_pprof_prometheus_and_the_page():
    program = own_program()
    with daemon(program.name, "-F", 997, "-e", "cpu,alloc", "--label", "team=a b") as running, \
            started([program, "shares", FOREVER]):
        running.wait_for_samples(100)
        environment = {**os.environ, "no_proxy": "*", "PPROF_TMPDIR": "."}
        table = run(["go", "tool", "pprof", "-top", "-cum", "-symbolize=none",
                     running.url + "/debug/pprof/profile?seconds=2"], env=environment).stdout
        assert float(re.search(r"([\d.]+)%  Main.callerA", table)[1]) == pytest.approx(
            60, abs=8) and "Duration: 2s" in table
        allocation = pprof.parse(running.get("/debug/pprof/allocs"))
        assert sum(sample.value[1] for sample in allocation.sample) > 1e8
        assert {"service_name": program.name, "host": socket.gethostname(), "team": "a b"}.items() <= \
            pprof.labels(allocation, allocation.sample[0]).items()
        assert running.get("/flamegraph?since=1m").lower().startswith(b"<!doctype html")
        assert running.get("/healthz") == b"ok\n"
        run(["promtool", "check", "metrics"], input=running.get("/metrics").decode())
        metrics = running.metrics()
        assert metrics["ghcprof_named_ratio"] > 0.9 and metrics["ghcprof_cpu_seconds_total"] > 0
        assert metrics['ghcprof_lost_samples_total{cause="ring_full"}'] == 0


def test_requests_are_bounded():
    with daemon("nothing") as running:
        assert b"300" in running.get("/debug/pprof/profile?seconds=301", 400)
        assert b"-e cpu,alloc" in running.get("/debug/pprof/allocs", 404)
        running.get("/flamegraph?since=soon", 400)
        running.get("/flamegraph?focus", 400)
        running.get("/metrics", 405, data=b"x")
        running.get("/metrics", 403, headers={"Host": "example.org"})
        running.get("/metrics?" + "x" * 20000, 414)
        with ThreadPoolExecutor(4) as pool:
            waiting = [pool.submit(running.get, "/debug/pprof/profile?seconds=200", 503) for _ in range(4)]
            time.sleep(1)
            assert b"too many" in running.get("/debug/pprof/profile?seconds=1", 503)
            running.get("/healthz")
            running.stop()
            assert all(b"stopping" in request.result() for request in waiting)


@pytest.mark.full
def test_fifty_kills_lose_at_most_two_seconds_each():
    program, chance = own_program(), random.Random(1)
    with started([program, "shares", FOREVER]):
        for _ in range(50):
            with daemon(program.name, "--rotate", 2) as running:
                start = time.time()
                time.sleep(chance.choice([chance.uniform(0, 1), chance.uniform(2.1, 3.2)]))
                running.process.kill()
                killed = time.time()
                running.process.wait()
            if killed - start > 2:
                assert stored_samples("store", "--since", f"@{killed - 2}") > 0
    for path in Path("store").glob("*.data"):
        assert "damaged" not in ghcprof("report", path).stderr


def test_a_full_disk():
    """It fills twice, and the daemon stops before there is room again."""
    def fill():
        failures = running.metrics()["ghcprof_store_failures_total"]
        run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], status=1)
        wait_until(lambda: running.metrics()["ghcprof_store_failures_total"] > failures)
        assert b"cannot be written" in running.get("/healthz", 503)
        since = time.time()
        running.wait_for_samples(500)
        running.wait_for_samples(1)
        assert report_json(disk / "store", "--since", f"@{since}")["lost_by_cause"].get("not_stored", 0) > 0

    program = own_program()
    Path("disk").mkdir()
    in_small_disk = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=1m none disk && exec "$@"', "sh"]
    with daemon(program.name, "-F", 997, "--rotate", 2, folder="disk/store", prefix=in_small_disk) as running, \
            started([program, "shares", FOREVER]) as process, ExitStack() as opened:
        # This keeps the disk when the daemon has gone.
        descriptor = os.open(f"/proc/{running.process.pid}/root{Path.cwd()}/disk", os.O_RDONLY)
        opened.callback(os.close, descriptor)
        disk = Path(f"/proc/{os.getpid()}/fd/{descriptor}")
        running.wait_for_samples(100)
        fill()
        running.wait_for_log("No space left")
        (disk / "filler").unlink()
        running.wait_for_log("being written again")
        running.wait_for_samples(500)
        running.get("/healthz")
        fill()
        process.kill()
        metrics = running.settled_metrics()
        running.stop()
        found = report_json(disk / "store")
        assert "none lost" not in ghcprof("report", disk / "store").stdout
    lost = metrics['ghcprof_lost_samples_total{cause="not_stored"}']
    assert lost >= 1000 and 600 <= found["samples"] == metrics['ghcprof_samples_total{event="cpu"}'] - lost
    assert found["lost_by_cause"]["not_stored"] == lost


def test_a_clock_that_jumps_ahead_deletes_nothing():
    def files():
        return set(Path("store").glob("*.data"))
    with daemon("nothing", environment=stepped_clock("+0")):
        before = files()
        step_clock("+8d")
        wait_until(lambda: files() - before)
    before |= files()
    with daemon("nothing", environment=stepped_clock("+80d")):
        assert before < files()
    time.sleep(1)
    with daemon("nothing", "--keep", 1, "--rotate", 1, environment=stepped_clock("-8d")) as running:
        assert not before & files()
        assert all(f"deleted {path}, which is older" in running.log.read_text() for path in before)


@pytest.mark.full
def test_files_are_kept_by_size_and_age():
    program = own_program()
    Path("store").mkdir()
    old, large, small = (Path(f"store/000000000{number}-20200101T000000Z.data") for number in (3, 1, 2))
    for path, size in ((old, 1), (large, 1 << 20), (small, 1), (Path("store/mine.txt"), 2 << 20)):
        path.write_bytes(bytes(size))
    os.utime(old, (0, 0))
    with daemon(program.name, "--max-size", "1M", "-F", 1997) as running, started([program, "deepmix", FOREVER]):
        assert not old.exists() and not large.exists() and small.exists()
        wait_until(lambda: not small.exists(), 200)
        assert running.metrics()["ghcprof_store_bytes"] < 1.3 * (1 << 20)
        assert "another ghcprof daemon" in ghcprof("daemon", "--dir", "store", "--name", "nothing", status=1).stderr
    sizes = [path.stat().st_size for path in Path("store").glob("*.data")]
    assert sum(sizes) <= 1 << 20
    assert Path("store/mine.txt").exists() and stored_samples() > 0


@pytest.mark.full
def test_reloading():
    first, second = own_program(), own_program()
    config = Path("ghcprof.conf")
    config.write_text(f"name = {first.name}\n")
    with daemon(None, "--config", config) as running, started([first, "shares", FOREVER]), \
            started([second, "spin", FOREVER]):
        running.wait_for_samples(20)
        for number, (text, reason) in enumerate([("\n# comment\nfrequency = often\n", "ghcprof.conf:3"),
                                                 ("name = nothing\ntoken-file = missing\n", "cannot read missing")], 1):
            config.write_text(text)
            running.process.send_signal(signal.SIGHUP)
            running.wait_for_log(reason)
            running.wait_for_log("recording into", number)
            running.wait_for_samples(20)
        assert {stack[0] for stack in Stacks.of("store")} == {first.name}
        config.write_bytes(f"\ufeffname = '{second.name}'  # now this one\r\n\r\n\tfrequency=199\r\n".encode())
        running.process.send_signal(signal.SIGHUP)
        running.wait_for_log("at 199 Hz")
        since = time.time()
        running.wait_for_samples(300)
        assert (running.metrics()["ghcprof_reloads_total"], running.metrics()["ghcprof_reload_failures_total"]) == (1,
                                                                                                                    2)
    assert {stack[0] for stack in Stacks.of("store", "--since", f"@{since}")} == {second.name}


@pytest.mark.full
def test_a_process_stays_one_across_reloads_and_restarts():
    """The first daemon sees it start, and the others find it running."""
    program = own_program()
    with ExitStack() as programs:
        with daemon(program.name) as running:
            process = programs.enter_context(started([program, "spin", FOREVER]))
            running.wait_for_samples(20)
            running.process.send_signal(signal.SIGHUP)
            running.wait_for_log("recording into", 2)
            running.wait_for_samples(20)
        with daemon(program.name) as running:
            running.wait_for_samples(20)
    assert [row["pid"] for row in report_json("store")["processes"]] == [process.pid]


def test_a_service_is_chosen_and_labelled_by_its_cgroup():
    mount = next(line.split()[1] for line in open("/proc/mounts") if line.split()[2] == "cgroup2")
    top = Path(mount, f"ghcprof-test-{os.getpid()}")
    group = top / f"docker-{'ab12' * 16}.scope" / "shop.service"
    group.mkdir(parents=True)
    try:
        Path("ghcprof.conf").write_text('label = q="a # b" # why\n')
        with daemon(None, "--cgroup", top, "-F", 997, "--config", "ghcprof.conf"):
            run([own_program(), "spin", 0.2])
            run(["sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$0" shares 0.3', own_program()])
    finally:
        for folder in (group, group.parent, top):
            folder.rmdir()
    profile = pprof.export("store")
    every = [pprof.labels(profile, sample) for sample in profile.sample]
    assert {(labels["service_name"], labels["container"]) for labels in every} == {("shop", "ab12" * 3)}
    assert {labels["q"] for labels in every} == {"a # b"}
    assert Stacks.of("store").share("Main.callerA") > 0.4


def test_the_units_capabilities_are_enough():
    unit = (compilers.ROOT / "packaging/ghcprof.service").read_text()
    program = own_program(compilers.GHC_9_0.shares("-g", "-dynamic"))
    with daemon(program.name, "-F", 3989, prefix=as_service()), started([program, "ffi", 1]) as process:
        time.sleep(0.3)
        program.unlink()
        process.wait()
    summary = report_json("store", "--limit", 0)
    assert summary["complete"] > 0.98 and Stacks.of("store").share("Main.viaSafe") > 0.3
    assert any(row["name"].endswith("_[k]") and row["name"] != "[kernel]_[k]" for row in summary["functions"])
    Path("ghcprof.service").write_text(unit.replace("@BINDIR@", str(GHCPROF.parent)).replace("@SYSCONFDIR@", "/etc"))
    verified = run(["systemd-analyze", "verify", "--man=no", "./ghcprof.service"])
    assert "ghcprof" not in verified.stdout + verified.stderr
