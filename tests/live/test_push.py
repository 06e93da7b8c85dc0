"""Pushing to a stand-in for Pyroscope: each stored sample arrives exactly once."""
import base64
import random
import signal
import time
from pathlib import Path

import pytest

from support import compilers
from support.built_recording import Samples, build
from support.daemon import daemon, own_program, step_clock, stepped_clock, stored_samples
from support.product import run
from support.pyroscope import Pyroscope
from support.recording import started, wait_until

FOREVER = 1000


def pushing(server, timeout=2):
    return "--push", server.url, "--push-interval", 1, "--push-timeout", timeout, "-F", 499, "--rotate", 3


def assert_all_arrive(program, server):
    """The stand-in can take seconds to check a large profile."""
    with daemon(program.name, *pushing(server, timeout=60)):
        wait_until(lambda: server.samples() >= stored_samples(), 180)
    assert server.samples() == stored_samples() > 100


@pytest.mark.parametrize("trouble",
                         ["500", *(pytest.param(mode, marks=pytest.mark.full) for mode in ("down", "slow", "429"))])
def test_a_server_in_trouble_never_stops_the_sampling(trouble):
    program = own_program()
    with Pyroscope() as server:
        with daemon(program.name, *pushing(server)) as running, started([program, "shares", FOREVER]):
            wait_until(server.samples)
            server.mode = trouble
            wait_until(lambda: running.metrics()['ghcprof_push_profiles_total{outcome="retried"}'] >= 3)
            running.wait_for_samples(300)
            assert running.metrics()["ghcprof_push_up"] == 0 and len(server.requests) < 30
            server.mode = "ok"
            running.wait_for_log("works again")
        assert_all_arrive(program, server)


def test_a_profile_that_is_always_refused_holds_up_no_other():
    """Nor does a reload or a restart send again what came after it."""
    program, stamps = own_program(), []
    with Pyroscope() as server:
        server.refuses = lambda _, profile: stamps.append(profile.time_nanos) or profile.time_nanos == stamps[0]
        with daemon(program.name, *pushing(server)) as running, started([program, "shares", FOREVER]):
            wait_until(lambda: server.profiles, 20)
            running.process.send_signal(signal.SIGHUP)
            running.wait_for_log("recording into", 2)
            wait_until(lambda: len(server.profiles) >= 3, 20)
            assert running.metrics()["ghcprof_pushed_until_timestamp_seconds"] < stamps[0] / 1e9 + 0.001
        assert server.refusals > 1 and server.samples() < stored_samples()
        server.refuses = lambda *_: False
        assert_all_arrive(program, server)
    assert not any(Path("store/unsent").iterdir())


@pytest.mark.parametrize("flags, wanted", [pytest.param((), 3, id="roomy"),
                                           pytest.param(("--max-size", "1M"), 45, id="full", marks=pytest.mark.full)])
def test_a_series_over_the_servers_limit_holds_up_no_other(flags, wanted):
    first, second = own_program(), own_program()
    with Pyroscope() as server:
        server.max_series = 2
        with daemon(first.name, "--name", second.name, *pushing(server), *flags) as running, \
                started([first, "spin", FOREVER]), started([second, "spin", FOREVER]):
            wait_until(lambda: server.refusals)
            before = len(server.profiles)
            wait_until(lambda: len(server.profiles) >= before + wanted, 20 + 4 * wanted)
            assert ("makes room" in running.log.read_text()) == bool(flags)
        if not flags:
            server.max_series = 4
            assert_all_arrive(first, server)


def test_a_clock_that_jumps_ahead_expires_nothing():
    program = own_program()
    with Pyroscope() as server:
        server.mode = "down"
        with daemon(program.name, *pushing(server), "--rotate", 1) as running, started([program, "shares", FOREVER]):
            wait_until(lambda: server.requests and running.samples() > 200)
        server.mode = "ok"
        with daemon("nothing", *pushing(server), "--keep", "30d", environment=stepped_clock("+8d")):
            wait_until(lambda: server.samples() == stored_samples(), 20)


@pytest.mark.full
def test_kills_neither_lose_nor_repeat_what_was_stored():
    program, chance = own_program(), random.Random(2)
    with Pyroscope() as server:
        with started([program, "shares", FOREVER]):
            for _ in range(8):
                server.mode = chance.choice(["ok", "500", "slow"])
                with daemon(program.name, *pushing(server)) as running:
                    time.sleep(chance.uniform(1, 3))
                    server.kills += 1
                    running.process.kill()
                    running.process.wait()
        server.mode = "ok"
        assert_all_arrive(program, server)


@pytest.mark.full
def test_a_stepped_clock():
    program = own_program()
    with Pyroscope() as server:
        with daemon(program.name, *pushing(server), environment=stepped_clock("+0")) as running, \
                started([program, "shares", FOREVER]):
            for step in ("-1000", "-2", "+300", "+0"):
                running.wait_for_samples(500)
                step_clock(step)
            running.wait_for_samples(500)
            taken = running.samples()
        assert_all_arrive(program, server)
    assert stored_samples() >= taken and stored_samples("store", "--until", "900s") > 0


@pytest.mark.full
def test_what_is_too_old_is_not_sent():
    program = own_program()
    with Pyroscope() as server:
        server.mode = "down"
        with daemon(program.name, *pushing(server), "--push-max-age",
                    3) as running, started([program, "shares", FOREVER]):
            wait_until(lambda: running.metrics()['ghcprof_push_profiles_total{outcome="expired"}'] >= 2)
            server.mode, since = "ok", time.time()
            wait_until(server.samples)
        assert min(stamp for _, stamp in server.profiles) / 1e9 > since - 3.5


@pytest.mark.full
def test_a_large_profile_is_split_to_fit():
    ghc = compilers.GHC_9_0
    program = own_program(ghc.shares("-g"))
    with Pyroscope() as server:
        with daemon(program.name, "--push", server.url, "--push-interval", 600, "-F", 3989,
                    "-e", "cpu,alloc") as running, started([program, "deepmix", FOREVER]):
            running.wait_for_samples(17000)
        assert_all_arrive(program, server)
        assert len(server.profiles) > 2 and server.samples("memory") == stored_samples("store", "-e", "alloc") > 0
        assert max(len(sample.location_id) for profile in server.profiles.values() for sample in profile.sample) == 1000


@pytest.mark.parametrize("separator", [None, ";"], ids=["many-stacks", "one-stack"])
def test_a_profile_over_the_servers_burst_arrives(separator):
    """It has 3 MB of names, and so is within the limits for one profile."""
    names = [f"main/Main.f{number}{'x' * 3000}" for number in range(1000)]
    stacks = [separator.join(names)] if separator else names
    Path("store").mkdir()
    build("store/0000000001-20200101T000000Z.data", *(Samples(stack, 2) for stack in stacks),
          start_seconds=int(time.time()) - 10)
    Path("store/pushed").write_text(f"{1:020} {0:020} {0:020}\n")
    with Pyroscope() as server, daemon("nothing", *pushing(server, timeout=60)):
        wait_until(lambda: server.samples() == 2 * len(stacks) or server.refusals > 2)
        assert server.samples() == 2 * len(stacks)
    assert {names[0][5:], names[-1][5:]} <= {text for each in server.profiles.values() for text in each.string_table}


LONG_SECRET = "sesame" * 1300


@pytest.mark.parametrize("secret, header", [
    pytest.param("me:" + LONG_SECRET, "Basic " + base64.b64encode(f"me:{LONG_SECRET}".encode()).decode(), id="basic"),
    pytest.param(LONG_SECRET, "Bearer " + LONG_SECRET, id="bearer", marks=pytest.mark.full)])
def test_tls_credentials_tenant_and_labels(secret, header):
    run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
         "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "certificate.pem"])
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("certificate.pem").read_text())
    Path("secret").write_text(secret + "\n")
    program = own_program()
    with Pyroscope("both.pem") as server, started([program, "shares", FOREVER]):
        flags = (*pushing(server), "--push-credentials", "secret", "--push-tenant", "team-1", "--label", "region=eu")
        with daemon(program.name, *flags) as running:
            running.wait_for_log("certificate")
        assert not server.requests
        with daemon(program.name, *flags, "--push-ca", "certificate.pem") as running:
            wait_until(server.samples)
    assert all(
        (headers["Authorization"], headers["X-Scope-OrgID"]) == (header, "team-1") for _, headers in server.requests)
    assert all({("region", "eu"), ("service_name", program.name)} <= set(labels) for labels, _ in server.profiles)
    assert "sesame" not in running.log.read_text()
