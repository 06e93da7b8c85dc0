"""ghcprof stat on real programs. No verdict here depends on timing."""
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, ghcprof, run
from support.stat_runs import saved, script, stat

ALLOCATED = "run//rts//bytes allocated"


def work(*flags, ghc=compilers.GHC_9_0, strip=False):
    return ghc.program(["Work.hs"], *flags, strip=strip)


def rts_absence(report):
    return next((entry["reason"] for entry in report["not_measured"] if entry["metric"] == "run//rts"), None)


def assert_unchanged(*command, **options):
    """The command behaves as it does alone, and runs as often. Gives why there are no RTS statistics, or None."""
    def runs():
        count = len(Path("runs").read_text()) if Path("runs").exists() else 0
        Path("runs").unlink(missing_ok=True)
        return count
    alone = run(command, status=None, input="input\n", **options)
    runs_alone = runs()
    measured, report = stat(*command, status=alone.returncode, input="input\n", **options)
    assert (measured.stdout, measured.stderr, runs()) == (alone.stdout, alone.stderr, runs_alone)
    metrics = report["programs"][0]["metrics"]
    assert any(metric.endswith("//wall_seconds") for metric in metrics)
    assert any(metric.endswith("//bytes allocated") for metric in metrics) == (rts_absence(report) is None)
    return rts_absence(report)


def stat_in_root(ghc, *arguments):
    """ghcprof was built outside the compiler's root, so it brings the libraries that the root lacks."""
    os.makedirs("lib", exist_ok=True)
    for library in re.findall(r"(/\S+) \(0x", run(["ldd", GHCPROF]).stdout):
        if not (ghc.root / "usr/lib/x86_64-linux-gnu" / Path(library).name).exists():
            shutil.copy(library, "lib")
    shutil.copy(GHCPROF, "ghcprof")
    return ghc.run("env", f"LD_LIBRARY_PATH={Path.cwd()}/lib", "./ghcprof", "stat", "--report", "report", *arguments)


def test_allocation_and_collections_equal_the_runtimes_own(ghc):
    # Without the timer, collections happen at the same points in every run.
    command = [work(ghc=ghc), "units", 200, "+RTS", "-V0", "-A128k"]
    own = ghc.run(*command, "-s").stderr
    stat_in_root(ghc, "-o", "r.json", "--", *command)
    values = saved("r.json")
    assert values[f"work//{ALLOCATED}"] == [int(re.search(r"([\d,]+) bytes allocated", own)[1].replace(",", ""))]
    collections = [int(count) for count in re.findall(r"Gen +\d +(\d+) colls", own)]
    assert [values[f"work//run//rts//gen_{i}_collections"][0] for i in (0, 1)] == collections
    assert values["work//run//rts//num_GCs"] == [sum(collections)]


def test_every_statistic_of_the_runtime_is_kept_once(ghc):
    command = [work("-threaded", ghc=ghc), "units", 1]
    own = ghc.run(*command, "+RTS", "-t", "--machine-readable").stderr
    stat_in_root(ghc, "-o", "r.json", "--", *command)
    kept = {label.split("//")[3]: len(values) for label, values in saved("r.json").items() if "//rts//" in label}
    assert kept == {name: 1 for name in re.findall(r'\("(.*)", "-?[\d.]+"\)', own)}


@pytest.mark.parametrize("mode, reason", [("some", "refuses"), ("none", "refuses"), ("ignore", "did not answer"),
                                          ("ignoreAll", "did not answer")])
def test_a_program_that_does_not_take_flags_gets_none(mode, reason):
    assert reason in assert_unchanged(work(f"-rtsopts={mode}"), "a b")


def test_a_program_without_a_timer_is_not_run_by_the_probe():
    assert "did not answer" in assert_unchanged(work("-rtsopts=ignoreAll", "-with-rtsopts=-V0"))


@pytest.mark.parametrize("flags", [[], ["-dynamic"]])
def test_stripped_programs_give_statistics(flags):
    assert assert_unchanged(work(*flags, strip=True)) is None


@pytest.mark.parametrize("arguments", [[], ["a", "--", "+RTS", "-s"], ["--RTS", "+RTS", "b"], ["+RTS", "-T"],
                                       ["+RTS", "-A2m", "--RTS", "-s"], ["+RTS", "-A2m", "-RTS", "-t", "x\ny"]])
def test_the_programs_own_arguments_arrive(arguments):
    assert assert_unchanged(work(), *arguments) is None


def test_the_users_own_flags_keep_their_effect():
    assert assert_unchanged(work(), env={**os.environ, "GHCRTS": "-A2m -T"}) is None
    for command, environment, where in [([work(), "+RTS", "-s"], {}, "its arguments"),
                                        ([work()], {"GHCRTS": "-A2m -s"}, "GHCRTS"),
                                        ([work("-with-rtsopts=-s")], {}, "-with-rtsopts")]:
        result, report = stat(*command, env={**os.environ, **environment})
        assert "bytes allocated in the heap" in result.stderr and where in rts_absence(report)


def test_a_default_linked_child_is_left_alone(ghc):
    command = [work(ghc=ghc), "spawn", work("-rtsopts=some"), "x"]
    alone, measured = ghc.run(*command), stat_in_root(ghc, "-o", "r.json", "--", *command)
    assert (measured.stdout, measured.stderr) == (alone.stdout, alone.stderr) and alone.stdout == '["x"]\nNothing\n'
    assert saved("r.json")[f"work//{ALLOCATED}"]


def test_stock_ghc_gives_statistics_through_its_wrapper(ghc):
    Path("A.hs").write_text("main = print 1\n")
    command = ["ghc", "-fforce-recomp", "-c", "-Wall", "A.hs"]
    alone, measured = ghc.run(*command), stat_in_root(ghc, "-o", "r.json", "--", *command)
    assert (measured.stdout, measured.stderr) == (alone.stdout, alone.stderr) and "warning" in alone.stderr
    assert saved("r.json")[f"ghc//{ALLOCATED}"][0] > 1e7


def test_stock_programs_run_unchanged():
    assert "refuses" in assert_unchanged(*compilers.shellcheck_command(3))
    assert assert_unchanged(compilers.PANDOC, "-t", "html") is None
    assert "not a GHC program" in assert_unchanged("cat")


@pytest.mark.parametrize("text, collected", [
    ('exec {work} first "$@"', True),
    ('cd /\nexec env X=1 {work} units 1 "$@"', True),
    ('exec {work} -- "$@"', False),
    ('exec {plain} "$@"', False),
    ('echo "$@"\nexec {work} "$@"', False),
    ('echo ran >>runs\nexec {work} "$@"', False),
    ('{plain} "$@"\nexec {work} "$@"', False),
    ('exec tee -a runs "$@"', False),
    ('{work} "$@"', False),
])
def test_a_script_gets_flags_only_if_it_hands_them_on(text, collected):
    wrapper = script("wrapper", text.format(work=work(), plain=work("-rtsopts=some")))
    assert (assert_unchanged(wrapper) is None) == collected


@pytest.mark.parametrize("mode, reason", [("fork", "several processes"), ("vanish", "wrote none")])
def test_statistics_that_cannot_be_trusted_are_left_out(mode, reason):
    assert reason in assert_unchanged(work(), mode)


def test_system_figures_and_counters_agree_with_the_runtime_and_each_other():
    _, report = stat(work(), "units", 300, "+RTS", "-A64m", flags=["--perf", "-e", "task-clock", "page-faults,cs"])
    mean = {metric.split("//")[-1]: summary["mean"] for metric, summary in report["programs"][0]["metrics"].items()}
    assert 64 << 20 < mean["peak_memory_bytes"] < 96 << 20
    assert mean["cpu_seconds"] == pytest.approx(mean["user_seconds"] + mean["system_seconds"])
    assert mean["total_wall_seconds"] <= mean["wall_seconds"] and mean["total_cpu_seconds"] <= mean["cpu_seconds"]
    assert mean["page-faults"] == pytest.approx(mean["minor_faults"] + mean["major_faults"], abs=300)
    assert mean["task-clock"] / 1000 > mean["cpu_seconds"] / 2
    absent = {entry["metric"].split("//")[-1]: entry["reason"] for entry in report["not_measured"]}
    for counter in ["cycles", "instructions", "branches"]:
        assert mean[counter] > 0 if counter in mean else absent[counter] == "not supported"


def test_it_needs_no_root():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for program in (GHCPROF, work()):
            shutil.copy(program, folder)
        run(["./ghcprof", "stat", "-o", "r.json", "-e", "page-faults,cs", "--", "./work", "units", 10], cwd=folder,
            user=65534, group=65534, extra_groups=[])
        values = saved(f"{folder}/r.json")
    assert values[f"work//{ALLOCATED}"][0] > 1e6
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) == 2:
        assert [label for label in values if "//perf//" in label] == ["work//run//perf//page-faults:u"]


def test_runs_interleave_and_a_small_change_in_allocation_fails_the_limit():
    assert ghcprof("stat", "-r", 3, "--", "echo", "a", "--vs", "echo", "b").stdout.split() == list("ab" "abbaab")
    commands = [work(), "units", 100, "--vs", work(), "units", 101]
    _, report = stat(*commands, flags=["-r", 3, "--fail-above", "alloc=0.5"], status=3)
    change = report["comparisons"][0]["metrics"][ALLOCATED]
    assert change["verdict"] == "higher" and change["above_limit"]
    assert change["change_percent"] == pytest.approx(1, abs=0.05)
    stat(*commands, flags=["-r", 1, "--fail-above", "alloc=2"])


def test_cachegrind_counts_repeat_and_follow_the_work():
    _, report = stat(work(), "units", 20, "+RTS", "-V0", "--vs", work(), "units", 22, "+RTS", "-V0",
                     flags=["--cachegrind", "-r", 2])
    change = report["comparisons"][0]["metrics"]["run//cachegrind//instructions"]
    assert change["verdict"] == "higher" and 8 < change["change_percent"] < 10.5
    assert change["before"]["deviation"] < change["before"]["mean"] / 1000
