"""-f trace, from recordings whose every figure is known."""
import random
from pathlib import Path

import pytest

from support.built_recording import Process, Samples, build
from support.product import ghcprof
from support.trace import Trace

GHC = Process("ghc")


def trace_of(*groups, flags=()):
    return Trace.of(build("built.data", *groups), *flags)


def test_capabilities_show_threads_and_threads_show_stacks():
    trace = trace_of(Samples("app/Main.serve;app/Main.search", 30, thread=7, label="GET /search"),
                     Samples("app/Main.serve;app/Main.render", 10, thread=7, label="GET /search"),
                     Samples("app/Main.tidy", 20, thread=8, capability=1),
                     Samples("[gc];evacuate", 5, thread=0, capability=1, activity="gc"))
    assert trace.outline("capability 0") == [(0, "GET /search", 40)]
    assert trace.outline("capability 1") == [(0, "thread 8", 20), (0, "[gc]", 5)]
    assert trace.outline("thread 7") == [(0, "GET /search", 40), (1, "Main.serve", 40), (2, "Main.search", 30),
                                         (2, "Main.render", 10)]
    assert len(trace.tracks) == 4


def test_a_thread_that_did_not_run_leaves_a_gap():
    groups = [Samples("app/Main.work", 10, thread=thread) for thread in (1, 2, 1)]
    assert trace_of(*groups).outline("thread 1") == [(0, "Main.work", 10)] * 2
    assert trace_of(*groups, flags=["--since", "+0.015s"]).outline("thread 1") == [(0, "Main.work", 10)]


def test_a_build_has_a_track_for_each_module():
    def work(count, module, phase, *more):
        return Samples("ghc/GHC.Driver.Main.hscSimplify", count, GHC,
                       tags=(("compiled-module", module), ("phase", phase), *more))
    trace = trace_of(work(20, "Api", "Simplifier", ("declaration", "Api.server")), work(10, "Api", "CodeGen"),
                     work(5, "Db", "CodeGen"), Samples("md_assemble", 3, Process("as", 101), thread=0))
    assert trace.outline("Api") == [(0, "Api", 30), (1, "Simplifier", 20), (2, "Api.server", 20), (1, "CodeGen", 10)]
    assert trace.outline("Db") == [(0, "Db", 5), (1, "CodeGen", 5)]
    assert trace.outline("OS thread 101", "as") == [(0, "md_assemble", 3)]


def test_two_programs_of_one_pid_stay_apart():
    trace = trace_of(Samples("app/Main.before", 10), Samples("app/Main.after", 10, Process("other")))
    assert trace.outline("thread 1", "app") == [(0, "Main.before", 10)]
    assert trace.outline("thread 1", "other") == [(0, "Main.after", 10)]


def test_a_deep_stack_keeps_its_outer_frames_and_its_leaf():
    outline = trace_of(Samples(";".join(f"app/Main.f{i}" for i in range(100)), 10)).outline("thread 1")
    assert [name for _, name, _ in outline] == [f"Main.f{i}" for i in (*range(47), 99)]


def test_a_label_stays_text():
    label = 'a"},{"b\\ <i> é'
    assert trace_of(Samples("app/Main.work", 10, label=label)).outline("capability 0") == [(0, label, 10)]


@pytest.mark.parametrize("seed", range(3))
def test_each_function_is_drawn_for_as_long_as_it_ran(seed):
    """Turns are longer than the gaps that are bridged."""
    choose = random.Random(seed)
    groups = [Samples(";".join(f"app/Main.f{i}" for i in choose.sample(range(6), choose.randint(1, 5))),
                      choose.randint(3, 9), thread=choose.randint(1, 3)) for _ in range(200)]
    trace = trace_of(*groups)
    for thread in (1, 2, 3):
        for name in (f"Main.f{i}" for i in range(6)):
            assert sum(ms for _, each, ms in trace.outline(f"thread {thread}") if each == name) == sum(
                group.count for group in groups if group.thread == thread and name in group.stack)


def test_folded_stacks_have_no_times():
    Path("stacks.folded").write_text("a;b 1\n")
    assert "has no times" in ghcprof("report", "stacks.folded", "-f", "trace", status=1).stderr
