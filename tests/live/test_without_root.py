"""The ptrace sampler passes the accuracy tests of record, as an ordinary user to whom perf events are denied."""
import re
import sys
from pathlib import Path

import pytest

import test_alloc
import test_alloc_budget
import test_builds
import test_dump
import test_elusive_targets
import test_plugin
import test_shares
import test_targets
import test_vitals
import test_whole_stacks
from support import builds, compilers, findings, product
from support.pauses import collections_by_generation, pauses_program
from support.product import AS_USER, GHCPROF, ROOT, as_recording_user, ghcprof, run, truth
from support.recording import DENSE, Recording, attach, launch, started, wait_for_runtime

pytestmark = pytest.mark.usefixtures("without_root")
DENYING = ROOT / "build/tests/denying"
# Some that Docker's default filter denies to a container without added capabilities.
CONTAINER = "bpf,perf_event_open,kcmp,pidfd_getfd,process_madvise,mount,umount2,setns,unshare,userfaultfd,keyctl"


# This sampler takes no sample while it waits for a CPU, so the tests of its shares get the machine to themselves.
@pytest.mark.alone
@pytest.mark.parametrize("compiler, scenario, how", [(compilers.GHC_9_0, "lazy", launch),
                                                     (compilers.GHC_9_6, "spin", attach)], ids=["9.0", "9.6"])
def test_true_shares(compiler, scenario, how):
    test_shares.test_shares_match_the_truth(compiler, "-g", scenario, how)


@pytest.mark.alone
def test_foreign_calls_on_threads():
    test_whole_stacks.test_foreign_calls_are_joined_to_their_callers(compilers.GHC_9_10, ("-threaded",))


@pytest.mark.alone
def test_threads_that_collect_often_are_not_found_spinning_for_the_sampler():
    ledger = findings.program("Ledger.hs", "100 +RTS -N2").command(compilers.GHC_9_0)
    recording = launch(["bash", "-c", 'TIMEFORMAT="cpu %U %S"; time "$@"', "bash", *ledger])
    user, system = map(float, re.search(r"^cpu (\S+) (\S+)$", recording.screen, re.MULTILINE).groups())
    assert recording.stacks().share("sched_yield") < system / (user + system) + 0.1


@pytest.mark.alone
def test_a_plugin_in_a_library_that_ghc_deletes():
    test_plugin.test_the_slow_pass_shows_under_ghc(compilers.GHC_9_10, "-g", test_plugin.as_home_module, "api", ())


def test_build_tags():
    test_builds.test_the_slow_declaration_comes_first(compilers.GHC_9_6, builds.FAMILY)


@pytest.mark.alone
def test_a_daemon():
    test_elusive_targets.test_a_command_that_daemonises_is_recorded_to_its_end()


@pytest.mark.alone
def test_wall_clock_time():
    test_dump.test_wall_clock_time_of_a_thread_that_computes_sleeps_and_waits(compilers.GHC_9_6, ("-threaded",), False)


def test_vital_signs_lack_only_the_last_moment():
    ghc = compilers.GHC_9_6
    recording = launch(ghc.command(pauses_program(ghc, strip=True), "none", 60, "+RTS", "-G3", "-s"))
    counts = test_vitals.vitals_of(recording, "pauses")["collections"]
    true_count = sum(collections_by_generation(recording.output))
    assert 0.5 * true_count < sum(counts) <= true_count
    assert recording.says(f"at least {sum(counts):,} collections")


def test_top():
    assert "Main.worker" in ghcprof("top", "--", compilers.GHC_9_0.shares("-g"), "shares", 0.3).stdout


@pytest.mark.alone
def test_as_the_child_of_a_containers_first_process():
    inside = [DENYING, CONTAINER, "sh", "-c", '"$@"; exit $?', "sh"]
    container = ["unshare", "--map-current-user", "--pid", "--fork", "--mount-proc", *inside]
    result = run([*as_recording_user(), *container, GHCPROF, "record", *DENSE, "--",
                  compilers.GHC_9_0.shares("-g"), "shares", 1.5])
    recording = Recording(Path("ghcprof.data"), result.stdout, result.stderr)
    recording.assert_true_shares()
    recording.assert_complete()
    assert recording.json["sampler"] == "ptrace" and recording.json["processes"][0]["pid"] < 10
    assert re.search(r"^Sampler +ptrace; with root", recording.screen, re.M)
    assert recording.json["cpu_seconds"] == pytest.approx(recording.json["kernel_cpu_seconds"], rel=0.03)


def test_root_in_a_user_namespace_gets_ptrace_too():
    as_recording_user()
    run([*AS_USER, "unshare", "--map-root-user", GHCPROF, "record", "--", "true"])
    assert Recording(Path("ghcprof.data"), "", "").json["sampler"] == "ptrace"


def test_what_cannot_be_had_is_refused_with_the_remedy():
    def refusal(*command, status=125):
        error = run([*as_recording_user(), *command], status=status).stderr
        assert len(error.splitlines()) == 1 and not list(Path().glob("*.data*")) and not Path("ran").exists()
        return error
    touch = ["--", "touch", "ran"]
    assert re.search("perf events are denied.*sudo", refusal(GHCPROF, "record", "-e", "alloc", *touch))
    assert re.search("-e pause needs root.*sudo", refusal(GHCPROF, "record", "-e", "pause", *touch))
    assert "leave out -a" in refusal(GHCPROF, "record", "-a", *touch)
    assert "leave out --sampler" in refusal(GHCPROF, "record", "--sampler", "ptrace", "--count", "f", *touch, status=2)
    assert re.search("forbids ptrace.*SYS_PTRACE", refusal(DENYING, "ptrace", GHCPROF, "record", *touch))


def test_another_users_process_is_refused(monkeypatch):
    monkeypatch.setattr(product, "recording_prefix", [])
    with started([compilers.GHC_9_0.shares("-g"), "shares", 1000]) as process:
        wait_for_runtime(process.pid)
        error = run([*product.WITHOUT_ROOT, GHCPROF, "record", "-p", process.pid], status=1).stderr
    assert f"may not trace process {process.pid}" in error and "sudo" in error


@pytest.fixture
def with_watchpoints(monkeypatch):
    """Debian's kernels deny perf events to every ordinary user, so this is root, and only BPF is denied."""
    monkeypatch.setattr(product, "recording_prefix", [DENYING, "bpf"])


@pytest.mark.one_case
@pytest.mark.parametrize("way, rts", [((), ()), ((), ("-A64m",)), (("-threaded",), ("-N2",))],
                         ids=["plain", "A64m", "N2"])
@pytest.mark.parametrize("rounds, flags", [(2, ("--alloc-budget", 100)), pytest.param(16, (), marks=pytest.mark.full)],
                         ids=["unlimited", "budget"])
def test_bytes_match_the_truth(with_watchpoints, ghc, way, rts, rounds, flags):
    recording = launch(ghc.command(ghc.shares("-g", *way), "alloc", rounds, "+RTS", "-s", *rts), *test_alloc.ALLOC,
                       *flags)
    assert recording.json["sampler"] == "ptrace"
    recording.assert_true_shares()
    recording.assert_complete()
    test_alloc.assert_total(recording)


def test_bytes_that_the_budget_skips_are_not_blamed_on_slow_code(with_watchpoints):
    recording = launch(test_alloc_budget.buffers(compilers.GHC_9_0, "phases", 200), *test_alloc.ALLOC)
    assert test_alloc_budget.shares_of(recording)["slow"] < truth(recording.output)["slow"] + 0.05
    assert recording.says("too fast to follow")
    test_alloc.assert_total(recording)


@pytest.mark.full
@pytest.mark.alone
@pytest.mark.parametrize("test", [test_alloc.test_a_function_that_allocates_nothing_gets_nothing,
                                  test_alloc.test_a_periodic_loop_does_not_lock_in,
                                  test_alloc.test_functions_and_closures_agree_with_ticky],
                         ids=lambda test: test.__name__[5:])
def test_allocation(with_watchpoints, test):
    """With no probes, the bytes before the first tick are unsampled. A longer run keeps them a small part."""
    test(compilers.GHC_9_6, length=10)


@pytest.mark.full
def test_allocation_of_stock_ghc(with_watchpoints):
    test_alloc.test_stock_ghc_through_its_script(compilers.GHC_9_6)


@pytest.mark.full
@pytest.mark.alone
def test_two_hundred_short_compilers():
    test_targets.test_two_hundred_short_compilers(compilers.GHC_9_6)


# Left out: what needs BPF or root, what asserts kernel frames, and what stops ghcprof, which then takes no sample.
ACCURACY = {
    "test_shares": "test_",
    "test_whole_stacks": "not the_kernel_the_vdso and not before_ghcprof_had_read",
    "test_gc": "test_",
    "test_plugin": "launched",
    "test_builds": "not everything and not bytes and not page",
    "test_owners": "not bytes and not page",
    "test_targets": "descendants or is_gone or cabal_build or add_up or allocated_bytes",
    "test_findings": "found_first and not slow_sync or a_lock_is_told",
    "test_dump": "wall_clock or many_threads",
}


@pytest.mark.full
@pytest.mark.alone
@pytest.mark.parametrize("name", ACCURACY)
def test_the_accuracy_tests(name):
    run([sys.executable, "-m", "pytest", ROOT / f"tests/live/{name}.py", "--without-root", "--basetemp", "inner",
         "-m", "not full", "-k", ACCURACY[name]], timeout=1800)
