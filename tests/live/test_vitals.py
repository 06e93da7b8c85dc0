"""The runtime's vital signs, against what the runtime itself prints."""
import re

import pytest

from support import compilers
from support.daemon import daemon, own_program
from support.pauses import collections_by_generation, pauses_program
from support.product import ghcprof, report_json, run
from support.recording import STATISTICS, Recording, launch, new_path, started, wait_until

MIB = 1 << 20


def vitals_of(recording, name, *flags):
    [vitals] = [each for each in report_json(recording.path, *flags)["vitals"] if each["name"] == name]
    return vitals


def assert_as_the_runtime_says(recording, name):
    vitals = vitals_of(recording, name)
    assert vitals["collections"] == collections_by_generation(recording.output)
    assert vitals["parallel_collections"] == sum(map(int, re.findall(r"colls, +(\d+) par", recording.output)))
    assert vitals["heap_bytes"]["peak"] == int(re.search(r"(\d+) Mi?B total memory", recording.output)[1]) * MIB
    residency = re.search(r"([\d,]+) bytes maximum residency", recording.output)[1]
    assert vitals["live_bytes"]["peak"] == int(residency.replace(",", ""))
    return vitals


@pytest.mark.one_case
@pytest.mark.parametrize("way, options", [(["-threaded"], ["-N2"]), ([], ["-G3"]), (["-threaded", "-dynamic"], [])],
                         ids=["threaded", "plain", "dynamic"])
def test_counts_and_sizes_of_a_stripped_program_are_the_runtimes_own(ghc, way, options):
    program = pauses_program(ghc, *way, strip=True)
    recording = launch(ghc.command(program, "none", 60, "+RTS", *options, "-s"))
    vitals = assert_as_the_runtime_says(recording, "pauses")
    assert len(vitals["busy"]) == (2 if options == ["-N2"] else 1)
    assert recording.says(f"{sum(vitals['collections']):,} collections, {vitals['collections'][-1]} major")


@pytest.mark.one_case
@pytest.mark.parametrize("version", compilers.PANDOC_BY_GHC)
def test_so_are_those_of_other_compilers_releases(version):
    pandoc = compilers.PANDOC_BY_GHC[version]
    if not pandoc.exists():
        pytest.skip("conda-forge's builds of pandoc are not installed")
    assert_as_the_runtime_says(launch([*compilers.pandoc_command(400, pandoc), *STATISTICS]), "pandoc")


@pytest.mark.one_case
def test_sizes_need_no_statistics_flag(ghc):
    """The program is the same from run to run, so another run gives the truth."""
    command = ghc.command(pauses_program(ghc, strip=True), "none", 60, "+RTS", "-V0")
    told, untold = (vitals_of(launch(command + flags), "pauses") for flags in (["-s"], []))
    assert untold["collections"][0] == pytest.approx(told["collections"][0], abs=2)
    assert untold["heap_bytes"]["peak"] == pytest.approx(told["heap_bytes"]["peak"], rel=0.15)
    assert untold["resident_bytes"]["peak"] == pytest.approx(untold["heap_bytes"]["peak"], rel=0.5)


@pytest.mark.one_case
@pytest.mark.parametrize("megabytes", [60, 200])
def test_a_peak_of_resident_memory_in_the_last_moment_counts(ghc, megabytes):
    """The program fills its nursery once, and ends."""
    recording = launch(ghc.command(ghc.program(["Forking.hs"], "-g"), megabytes, 0, 0, "exit", "+RTS", "-A256m"))
    assert 0 < vitals_of(recording, "forking")["resident_bytes"]["peak"] - megabytes * 10**6 < 16 * MIB


@pytest.mark.one_case
def test_an_idle_capability_and_a_queue_of_threads_show(ghc):
    recording = launch(ghc.command(pauses_program(ghc, "-threaded"), "crowd", 12, "+RTS", "-N2", "-qg", "-s"))
    vitals = vitals_of(recording, "pauses")
    assert vitals["busy"][0] * vitals["seconds"] == pytest.approx(recording.runtime_seconds("MUT"), rel=0.15)
    assert vitals["busy"][1] < 0.02
    # Five wait while one runs, and all six during a collection.
    assert 4 <= vitals["runnable_threads"]["mean"] <= 6.5


@pytest.mark.each_value
def test_sparks_are_counted(ghc):
    recording = launch(ghc.command(pauses_program(ghc, "-threaded"), "sparks", 30, "+RTS", "-N2", "-s"))
    sparks = vitals_of(recording, "pauses")["sparks"]
    told = re.search(r"SPARKS: (\d+) \((\d+) converted, (\d+) overflowed, (\d+) dud, (\d+) GC'd", recording.output)
    assert [sparks[key] for key in ("created", "converted", "overflowed", "dud", "collected")] == list(
        map(int, told.groups()))
    assert sparks["created"] == 100


@pytest.mark.one_case
def test_capabilities_that_are_added_later_are_found(ghc):
    recording = launch(ghc.command(pauses_program(ghc, "-threaded"), "grow", 1))
    assert len(vitals_of(recording, "pauses")["busy"]) == 3


@pytest.mark.one_case
def test_attaching_counts_only_what_follows_and_a_query_cuts_it(ghc):
    with started(ghc.command(pauses_program(ghc, "-threaded"), "late", 10000)) as process:
        assert process.stdout.readline() == "ready\n"
        recording = Recording(new_path(), "", "")
        ghcprof("record", "-o", recording.path, "-d", 2, "-p", process.pid)
    whole = vitals_of(recording, "pauses")
    assert 0 < whole["collections"][1] < 1000
    middle = f"{whole['seconds'] / 2:.3f}"
    halves = [vitals_of(recording, "pauses", flag, middle)["collections"][0] for flag in ("--until", "--since")]
    assert min(halves) > 0 and sum(halves) == whole["collections"][0]
    assert report_json(recording.path, "--capability", 0)["vitals"] is None


@pytest.mark.one_case
def test_top_shows_them_and_ranks_by_pause(ghc):
    command = ghc.command(pauses_program(ghc, "-threaded"), "spin", 5, "+RTS", "-N2", "-qg", "-s")
    result = ghcprof("top", "-e", "pause", "--window", 600, "--by", "owner", "--", *command)
    screen, counts = result.stdout[result.stdout.rindex("\nLast "):], collections_by_generation(result.stderr)
    assert re.search(rf"^Resident [\d.]+ MB, heap [\d.]+ MB, live [\d.]+ .B; {sum(counts)} collections, "
                     rf"{counts[-1]} major$", screen, re.M), screen
    assert re.search(r"^2 capabilities, busy \d+% [1-9]\d*%.*; pauses: 99% within .*, longest ", screen, re.M), screen
    assert re.search(r"OWNER.*\n.*%  Main.spinner", screen), screen


def test_the_daemon_adds_them_up_for_each_service():
    program = own_program(pauses_program(compilers.GHC_9_0, "-threaded"))
    with daemon(program.name, "-e", "cpu,pause") as running:
        def metric(name):
            return [value for key, value in running.metrics().items() if key.startswith(f"ghcprof_ghc_{name}{{")]

        with started([program, "crowd", 10**6, "+RTS", "-N2"]), started([program, "none", 10**6]):
            wait_until(lambda: metric("capabilities") == [3] and metric("live_bytes"))
            wait_until(lambda: sum(metric("pause_seconds_count")) > 10)
            assert metric("processes") == [2] and metric("heap_bytes")[0] >= 4 * MIB
            assert len(metric("busy_seconds_total")) == 2
        before = running.settled_metrics()
        counts = collections_by_generation(run([program, "none", 40, "+RTS", "-s"]).stderr)
        added = {key: value - before.get(key, 0) for key, value in running.settled_metrics().items()}
        assert [value for key, value in added.items() if key.startswith("ghcprof_ghc_collections_total")] == counts
        [timed] = [value for key, value in added.items() if key.startswith("ghcprof_ghc_pause_seconds_count")]
        assert timed <= sum(counts)
        assert metric("pause_seconds_bucket") == sorted(metric("pause_seconds_bucket"))
        run(["promtool", "check", "metrics"], input=running.get("/metrics").decode())
        wait_until(lambda: metric("processes") == [0])
