"""Result files, and ghcprof diff on them, against values that SciPy computes."""
import csv
import json
from pathlib import Path

import numpy
import pytest
from scipy import optimize, stats

from support.product import ghcprof

ALLOCATED = "run//rts//bytes allocated"
WALL = "run//system//wall_seconds"
NO_CHANGE = "no detectable change"


def write(path, programs):
    """As ghc_perf.py writes them."""
    pairs = [([program, *metric.split("//")], float(value)) for program, metrics in programs.items()
             for metric, values in metrics.items() for value in values]
    with open(path, "w", newline="") as file:
        if path.endswith(".json"):
            json.dump(pairs, file, indent=2)
        else:
            csv.writer(file, delimiter="\t").writerows(("//".join(label), value) for label, value in pairs)
    return path


def diff(before, after, *flags, **options):
    return json.loads(ghcprof("diff", before, after, "-f", "json", *flags, **options).stdout)


def ratio_bounds(statistic, critical, ratio):
    """In percent: the ratios at which a t test of `after` against ratio * `before` just rejects."""
    return [100 * (optimize.brentq(lambda r: abs(statistic(r)) - critical, ratio, far, xtol=1e-13) - 1)
            for far in (0, 100 * ratio)]


def test_separate_runs_match_welchs_test():
    random = numpy.random.default_rng(1)
    before = {f"run//x//{i}": random.normal(1000, random.uniform(1, 10), random.integers(2, 40)) for i in range(100)}
    after = {name: random.normal(1008, random.uniform(1, 10), random.integers(2, 40)) for name in before}
    metrics = diff(write("a.json", {"p": before}), write("b.tsv", {"p": after}))["comparisons"][0]["metrics"]
    assert metrics.keys() == before.keys()
    assert {change["verdict"] for change in metrics.values()} >= {"higher", NO_CHANGE}
    for name, change in metrics.items():
        b, a = before[name], after[name]
        vb, va = stats.sem(b) ** 2, stats.sem(a) ** 2
        critical = stats.t.ppf(0.995, (va + vb) ** 2 / (va ** 2 / (len(a) - 1) + vb ** 2 / (len(b) - 1)))
        bounds = ratio_bounds(lambda r: stats.ttest_ind(a, r * b, equal_var=False).statistic, critical,
                              a.mean() / b.mean())
        assert [change["low_percent"], change["high_percent"]] == pytest.approx(bounds, abs=1e-5)
        assert change["change_percent"] == pytest.approx(100 * (a.mean() / b.mean() - 1))
        assert (change["verdict"] != NO_CHANGE) == (stats.ttest_ind(a, b, equal_var=False).pvalue < 0.01)
        assert change["before"] == pytest.approx(dict(
            zip(("low", "high"), stats.t.interval(0.99, len(b) - 1, b.mean(), stats.sem(b))),
            runs=len(b), mean=b.mean(), deviation=b.std(ddof=1), least=b.min(), most=b.max()))


def test_interleaved_runs_match_the_paired_test():
    result = ghcprof("stat", "-r", 30, "-n", "a", "-n", "b", "-o", "r.json", "-f", "json", "--report", "-", "--",
                     "true", "--vs", "sleep", "0")
    change = json.loads(result.stdout)["comparisons"][0]["metrics"]["run//system//minor_faults"]
    pairs = json.loads(Path("r.json").read_text())
    b, a = (numpy.array([value for label, value in pairs if label == [name, "run", "system", "minor_faults"]])
            for name in "ab")
    bounds = ratio_bounds(lambda r: stats.ttest_rel(a, r * b).statistic, stats.t.ppf(0.995, 29), a.mean() / b.mean())
    assert [change["low_percent"], change["high_percent"]] == pytest.approx(bounds, abs=1e-5)


def test_the_geometric_mean_covers_the_programs_on_both_sides():
    random = numpy.random.default_rng(2)
    before = {name: {WALL: random.normal(mean, mean / 50, 10)} for name, mean in zip("abcx", (1, 20, 300, 4))}
    after = {name: {WALL: random.normal(mean, mean / 50, 10)} for name, mean in zip("cbay", (600, 10, 1.5, 4))}
    report = diff(write("a.json", before), write("b.json", after))
    mean = report["geometric_mean"][WALL]
    expected = stats.gmean([after[name][WALL].mean() / before[name][WALL].mean() for name in "abc"])
    variances = numpy.array([[(stats.sem(side[name][WALL]) / side[name][WALL].mean()) ** 2 for side in (before, after)]
                             for name in "abc"])
    margin = stats.t.ppf(0.995, variances.sum() ** 2 / (variances ** 2 / 9).sum()) * variances.sum() ** 0.5 / 3
    assert mean["programs"] == 3 and mean["change_percent"] == pytest.approx(100 * (expected - 1))
    assert mean["high_percent"] == pytest.approx(100 * (expected * numpy.exp(margin) - 1), abs=1e-5)
    assert report["notes"] == ["Not compared: x, which only ran before.", "Not compared: y, which only ran after."]


def test_times_from_separate_occasions_must_clear_the_drift():
    def verdict(mean, *flags):
        files = [write(f"{i}.json", {"p": {WALL: [m - 0.001, m, m + 0.001] * 4}}) for i, m in enumerate((0.440, mean))]
        return diff(*files, *flags)["comparisons"][0]["metrics"][WALL]["verdict"]
    assert [verdict(mean) for mean in (0.453, 0.430, 0.467, 0.410)] == ["cannot tell"] * 2 + ["higher", "lower"]
    assert verdict(0.453, "--drift", 0) == "higher"


@pytest.mark.parametrize("form", ["text", "markdown"])
@pytest.mark.parametrize("metric, factor, cautioned", [(WALL, 1.3, True), (WALL, 0.7, True), (WALL, 1, False),
                                                       (ALLOCATED, 1.3, False)])
def test_a_change_of_speed_between_files_comes_with_a_caution(form, metric, factor, cautioned):
    files = [write(f"{i}.json", {"p": {metric: [m - 1, m, m + 1] * 4}}) for i, m in enumerate((1000, 1000 * factor))]
    assert ("not interleaved" in ghcprof("diff", *files, "-f", form).stdout) == cautioned


def test_limits_on_single_runs_and_nofibs_labels():
    before = write("a.tsv", {"p": {"run//rts stats//bytes allocated": [1000], WALL: [1]}})
    after = write("b.json", {"p": {ALLOCATED: [1010], WALL: [2]}})
    assert "rose by 1.00%" in ghcprof("diff", before, after, "--fail-above", "alloc=0.5", status=3).stderr
    ghcprof("diff", before, after, "--fail-above", "bytes allocated=1%")
    ghcprof("diff", after, before, "--fail-above", "alloc=0")
    assert "too few runs" in ghcprof("diff", before, after, "--fail-above", "wall=5", status=1).stderr


@pytest.mark.parametrize("suffix, separator", [("csv", ","), ("tsv", "\t")])
def test_names_stay_text(suffix, separator):
    name = '=1+1;"<b>|*x*'
    for path, setting in [(f"a.{suffix}", "url=x://y"), ("b.json", "url=z")]:
        ghcprof("stat", "-n", name, "--param", setting, "-o", path, "true")
    with open(f"a.{suffix}", newline="") as file:
        assert list(csv.reader(file, delimiter=separator))[-1][0].startswith("'" + name)
    report = diff(f"a.{suffix}", "b.json")
    assert report["comparisons"][0]["before"] == report["comparisons"][0]["after"] == name
    assert report["notes"] == [f"Only {name} (before) has url=x://y.", f"Only {name} (after) has url=z."]
    ghcprof("diff", f"a.{suffix}", "b.json", "-o", "out.md")
    assert r'### =1+1;"\<b\>\|\*x\*: 1 run before' in Path("out.md").read_text()


@pytest.mark.parametrize("text, cause", [("program,metric,value,remark\np,run//x,1,keep me\n", "would be lost"),
                                         ("notes\n", "no results")])
def test_appending_never_loses_what_the_file_holds(text, cause):
    Path("r.csv").write_text(text)
    assert cause in ghcprof("stat", "-a", "-o", "r.csv", "true", status=125).stderr
    assert Path("r.csv").read_text() == text
