"""What the counts of a folded file mean: fractions, two columns, perf's periods, and counts without a stack."""
import json
import random
from pathlib import Path

import pytest

from support.product import Stacks, ghcprof, report_json

PERF_PERIOD = 1001001


def folded(text, path="in.folded"):
    Path(path).write_text(text)
    return path


def shares(*arguments):
    report = report_json(*arguments)
    return {row["name"]: row["self"] / report["total"] for row in report["functions"] if row["self"]}


def diff(*arguments):
    return json.loads(ghcprof("diff", *arguments, "-f", "json").stdout)


@pytest.mark.parametrize("b, c", [("0.25", "0.4"), (".5", "1"), ("1e-7", "3E-7"), ("0.3333333333333333", "0.1"),
                                  ("2.0", "3.00"), ("1234.5", "0.125")])
def test_fractions_keep_their_shares(b, c):
    total = float(b) + float(c)
    assert shares(folded(f"a;b {b}\na;c {c}\n")) == pytest.approx({"b": float(b) / total, "c": float(c) / total}, 1e-5)


def test_fractions_have_a_unit_that_says_so():
    report = report_json(folded("a;b 0.25\na;c 0.4\n"))
    assert (report["total"], report["unit"]) == (65, "hundredths")


def test_files_with_different_decimals_merge_and_compare():
    files = folded("a;b 1\n", "1.folded"), folded("a;c 0.25\n", "2.folded"), folded("a;d 0.5\n", "3.folded")
    assert shares(*files) == pytest.approx({"b": 4 / 7, "c": 1 / 7, "d": 2 / 7})
    assert diff(*files[:2])["total"]["relative"] == -0.75 and diff(*files[1::-1])["total"]["relative"] == 3


def test_the_two_columns_that_diff_writes_read_back():
    sides = folded("a;b 10\na;gone 5\n", "1.folded"), folded("a;b 20\na;new 7\n", "2.folded")
    ghcprof("diff", *sides, "-o", "both.folded")
    assert Stacks.of("both.folded") == {("a", "b"): 20, ("a", "new"): 7}
    assert "the second is read" in ghcprof("report", "both.folded").stderr
    assert diff("both.folded") == diff(*sides)
    assert "two counts on each line" in ghcprof("diff", sides[0], status=2).stderr


def test_a_name_may_end_in_a_number():
    assert shares(folded("a;worker 1 10\na;worker 2 20\na;main 10\n")) == \
        {"worker 1": 0.25, "worker 2": 0.5, "main": 0.25}


@pytest.mark.parametrize("line", [" 2", "2", "\t2 "])
def test_a_count_without_a_stack_is_unknown_code(line):
    assert Stacks.of(folded(f"{line}\na;b 6\n")) == {("[unknown]",): 2, ("a", "b"): 6}


@pytest.mark.parametrize("text, reason", [("1\n2\n", "no stacks"), ("a 1,5\n", "line 1"), ("a -1\n", "line 1"),
                                          ("a 0x10\n", "line 1"), ("a 1\nb 1e30\n", "line 2"),
                                          ("a 1e-20\n", "decimals"), ("a 8e18\nb 8e18\nc 8e18\n", "add up")])
def test_counts_that_are_refused(text, reason):
    assert reason in ghcprof("report", folded(text), status=1).stderr


def perf_file(path, seed, period, hot=1):
    """About 1,450 samples of a program with one hot function and a long tail, each weighing period(generator)."""
    generator = random.Random(seed)
    weights = [3 * hot] + [1 / rank for rank in range(1, 600)]
    lines = {"app;[unknown]": 0}
    for function in generator.choices(range(600), weights, k=round(145 * sum(weights))):
        lines[f"app;f{function}"] = lines.get(f"app;f{function}", 0) + period(generator)
    return folded("".join(f"{stack} {count}\n" for stack, count in lines.items()), path)


@pytest.mark.parametrize("event", ["cpu", "alloc"])
@pytest.mark.parametrize("period", [lambda _: PERF_PERIOD, lambda generator: generator.randint(800_000, 1_200_000)],
                         ids=["fixed", "varying"])
def test_periods_are_not_samples(period, event):
    before = perf_file("1.folded", 1, period)
    assert report_json(before, "-e", event)["samples"] == pytest.approx(1446, rel=0.05)
    assert not diff(before, perf_file("2.folded", 2, period), "-e", event)["significant"]
    changed = diff(before, perf_file("3.folded", 3, period, hot=2), "-e", event)["functions"]
    assert {row["name"] for row in changed if row["significant"]} - {"app"} == {"f0"}


def test_periods_are_written_back_as_they_came():
    text = f"a;b {40 * PERF_PERIOD}\na;c {7 * PERF_PERIOD}\n"
    assert ghcprof("report", folded(text), "-f", "folded").stdout == text
    assert (report_json("in.folded")["samples"], report_json("in.folded")["unit"]) == (47, "units")


def test_round_numbers_of_samples_stay_samples():
    assert report_json(folded("a;b 20000\na;c 80000\n"))["samples"] == 100_000


def test_the_weight_of_a_sample_can_be_given():
    assert report_json(folded("a;b 2.5\na;c 5\n"), "--sample-weight", 0.01)["samples"] == 750
    assert "above 0" in ghcprof("report", "in.folded", "--sample-weight", 0, status=2).stderr
