"""-e pause, and the size of the heap over time, against the eventlog of the same run."""
import bisect
import os
import statistics

import pytest

from support.browser import wait_for
from support.compilers import GHC_9_10
from support.pauses import (STOP_THREAD, collections_by_generation, events_by_capability, logged_collections,
                            pauses_program)
from support.product import ghcprof, report_json
from support.recording import launch
from support.trace import Trace

LOG = ("-lg", "-olrun.eventlog")


def record(ghc, mode, rounds, *options, way=("-threaded",), events="pause", flags=()):
    """On a busy machine a thread often loses its CPU just as the runtime reads the clock, which the eventlog omits.

    ghcprof has the same priority, or the program could end before it has had the CPU to read its heap's size.
    """
    return launch(ghc.command(pauses_program(ghc, *way), mode, rounds, "+RTS", *LOG, "-s", *options), "-e", events,
                  *flags, preexec_fn=lambda: os.nice(-20))


def paired(recording):
    """The probes go in as the program starts, so it is the first collections that may be missing."""
    logged, pauses = logged_collections("run.eventlog"), recording.json["gc"]["pauses"]
    assert recording.json["gc"]["collections"] == len(logged) == sum(collections_by_generation(recording.output))
    assert len(logged) - len(pauses) == recording.json["gc"].get("untimed_collections", 0)
    assert len(pauses) > len(logged) / 2
    return list(zip(pauses, logged[-len(pauses):]))


def is_close(found, expected):
    return abs(found - expected) <= max(0.05 * expected, 0.0002)


def assert_heap_sizes(recording, pairs):
    """Each reading has the size after the last collection before it. One that was just ending counts either way."""
    offset = statistics.median(pause["time"] - logged.requested for pause, logged in pairs)
    offset -= recording.json["start_time"]
    events = Trace.of(recording.path).events
    readings = [(event["ts"] / 1e6 - offset, event["args"]["bytes"]) for event in events if event["name"] == "heap"]
    logged, wrong = logged_collections("run.eventlog"), []
    for time, size in readings:
        latest = [each.heap_bytes for each in logged if each.ended < time][-2:]
        latest += [each.heap_bytes for each in logged if time <= each.ended < time + 0.001]
        if not any(size == pytest.approx(each, rel=0.02) for each in latest):
            wrong.append((time, size, latest))
    print(f"{len(readings) - len(wrong)} of {len(readings)} heap sizes agree")
    assert len(readings) >= 3 and len({size for _, size in readings}) >= 3 and not wrong


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("way, options", [(["-threaded"], ["-N2"]), (["-threaded"], ["-N2", "-qg"]), ([], ["-G3"])],
                         ids=["parallel", "sequential", "plain"])
def test_pauses_and_heap_sizes_are_those_of_the_eventlog(ghc, way, options):
    recording = record(ghc, "none", 50, *options, way=way)
    pairs = paired(recording)
    assert [pause["generation"] for pause, _ in pairs] == [logged.generation for _, logged in pairs]
    gc = recording.json["gc"]
    assert recording.json["total"] / 1e9 == pytest.approx(gc["pause_seconds"])
    lengths = sorted(pause["pause_seconds"] for pause in gc["pauses"])
    assert gc["percentile_seconds"]["50"] == pytest.approx(lengths[(len(lengths) - 1) // 2], rel=0.01)
    assert gc["longest_pause_seconds"] == lengths[-1]
    with recording.against_the_clock():
        # A thread can lose its CPU between a probe and the runtime's own look at the clock.
        for field in ("pause_seconds", "sync_seconds"):
            close = sum(is_close(pause[field], getattr(logged, field)) for pause, logged in pairs)
            print(f"{close} of {len(pairs)} agree in {field}")
            assert close >= 0.97 * len(pairs)
        assert_heap_sizes(recording, pairs)


@pytest.mark.alone
@pytest.mark.each_value
@pytest.mark.parametrize("mode, function, options", [
    ("sleep", "Main.sleeper", []), ("spin", "Main.spinner", ["-qg"]), ("loop", "Main.tightLoop", [])])
def test_the_wait_goes_to_the_code_that_cannot_be_stopped(ghc, mode, function, options):
    recording = record(ghc, mode, 4, "-N2", *options)
    waited = sum(logged.sync_seconds for _, logged in paired(recording))
    charged = report_json(recording.path, "--focus", function)["total"] / 1e9
    print(f"{charged:.3f} of {waited:.3f} s")
    assert waited > 0.3
    with recording.against_the_clock():
        assert 0.9 * waited <= charged <= 1.02 * waited
    table = ghcprof("report", recording.path).stdout.split("Kept waiting by\n")[1]
    assert table.splitlines()[0].endswith(function)
    outline = Trace.of(recording.path).outline("collections")
    assert sum(depth == 0 for depth, _, _ in outline) == len(recording.json["gc"]["pauses"])
    shown = sum(ms for depth, name, ms in outline if depth == 1 and name == f"waiting for {function}") / 1000
    print(f"{shown:.3f} s in the timeline")
    with recording.against_the_clock():
        assert shown >= 0.9 * waited


@pytest.mark.alone
@pytest.mark.full
def test_calls_that_are_shorter_than_a_tick_get_their_waits_too(ghc):
    """Waking the leader is a large part of so short a wait, so the truth ends as the late thread stops."""
    recording = record(ghc, "short", 120, "-N2", "-qg", "-A256k", "-ls", flags=("-F", 997))
    stops = sorted(time for kind, time, _ in events_by_capability("run.eventlog")[1] if kind == STOP_THREAD)
    caused = sum(max(stops[bisect.bisect(stops, logged.started) - 1] - logged.requested, 0)
                 for _, logged in paired(recording) if logged.started > stops[0])
    charged = report_json(recording.path, "--focus", "Main.spinner")["total"] / 1e9
    print(f"{charged:.3f} of {caused:.3f} s")
    with recording.against_the_clock():
        assert charged == pytest.approx(caused, rel=0.1)


@pytest.mark.one_case
def test_a_safe_call_keeps_nobody_waiting(ghc):
    recording = record(ghc, "safe", 20, "-N2", "-qg", events="pause,cpu")
    assert recording.stacks("-e", "cpu").share("Main.polite") > 0.2
    assert report_json(recording.path, "-e", "pause", "--focus", "Main.polite")["total"] < 10e6


@pytest.mark.one_case
def test_a_wait_that_never_ends_is_a_pause_too(ghc):
    recording = launch(ghc.command("timeout", "-s", "KILL", 2, pauses_program(ghc, "-threaded"), "hang", 10000,
                                   "+RTS", "-N2"), "-e", "pause", status=None)
    last = recording.json["gc"]["pauses"][-1]
    assert last["generation"] is None and last["sync_seconds"] == last["pause_seconds"] > 0.8
    assert report_json(recording.path, "--focus", "Main.sleeper")["total"] / 1e9 >= 0.95 * last["sync_seconds"]
    assert recording.says("never began")


READ_IN_DEVTOOLS = """
const [text, done] = arguments;
import("./models/trace/trace.js").then(async ({TraceModel}) => {
    const model = TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(text).traceEvents);
    const {processes, entryToNode} = model.parsedTrace().data.Renderer;
    return [...processes.values()].flatMap(process => [...process.threads.values()]).map(thread => [thread.name,
        thread.entries.map(entry => [entryToNode.get(entry).depth, entry.name, Math.round(entry.dur / 1000)])]);
}).then(done, error => done(String(error)));
"""


@pytest.mark.full
def test_chromes_performance_panel_reads_the_trace_alike(driver):
    trace = Trace.of(record(GHC_9_10, "spin", 4, "-N2", events="cpu,pause").path, "--process", "pauses")
    driver.get("devtools://devtools/bundled/devtools_app.html")
    wait_for(driver, "document.readyState == 'complete'")
    tracks = dict(driver.execute_async_script(READ_IN_DEVTOOLS, trace.text))
    assert {"collections", "capability 0", "capability 1"} < tracks.keys() == {name for _, name in trace.tracks}
    for name, slices in tracks.items():
        assert list(map(tuple, slices)) == trace.outline(name)


def test_it_is_refused_without_bpf():
    refusal = ghcprof("record", "--sampler", "ptrace", "-e", "pause", "--", "true", status=2)
    assert "-e pause needs BPF" in refusal.stderr
