"""What `diff` finds, and that its words, its colours and its exit status say the same."""
import json
import random
import re
from pathlib import Path

import pytest

from support.built_recording import Process, Samples, build
from support.page import svg_boxes
from support.product import ghcprof

BASE = {"main;hot": 40000, "main;a": 30000, "main;b": 20000, "main;c": 10000}
SAME, UNCLEAR = "no detectable change", "cannot tell"
WORDS = {"higher": "significant", "lower": "significant", SAME: "within noise", UNCLEAR: UNCLEAR}


def folded(path, stacks):
    Path(path).write_text("".join(f"{stack} {round(count)}\n" for stack, count in stacks.items()))
    return path


def sides(machine=1, **factors):
    after = {stack: count * machine * factors.get(stack.split(";")[-1], 1) for stack, count in BASE.items()}
    return folded("before.folded", BASE), folded("after.folded", after)


def diff(*arguments, **options):
    return json.loads(ghcprof("diff", *arguments, "-f", "json", **options).stdout)


def verdicts(report):
    return {row["name"]: row["total"]["verdict"] for row in report["functions"]}


def verdict_of_colour(red, green, blue):
    if max(red, green, blue) - min(red, green, blue) < 15:
        return SAME
    return "lower" if blue > red else UNCLEAR if green - blue > 30 else "higher"


def drawn(*arguments):
    """The name, amount and verdict, by its colour, of each box of the SVG."""
    ghcprof("diff", *arguments, "-o", "change.svg")
    return [(name, amount, verdict_of_colour(*bytes.fromhex(rect.get("fill")[1:])))
            for name, amount, rect in svg_boxes("change.svg")]


CASES = {
    "nothing": ({}, SAME, SAME, SAME, 0),
    "one function by 15%": ({"hot": 1.15}, "higher", "higher", SAME, 3),
    "one function by 25%": ({"hot": 1.25}, "higher", "higher", SAME, 3),
    "one function falls": ({"hot": 0.8}, "lower", "lower", SAME, 0),
    "everything by 25%": ({"machine": 1.25}, UNCLEAR, UNCLEAR, UNCLEAR, 4),
    "everything falls": ({"machine": 0.8}, UNCLEAR, UNCLEAR, UNCLEAR, 0),
    "everything doubles": ({"machine": 2}, "higher", "higher", "higher", 3),
    "one function on a slower machine": ({"machine": 1.2, "hot": 1.15}, UNCLEAR, "higher", UNCLEAR, 4),
}


@pytest.mark.parametrize("change, total, hot, rest, status", CASES.values(), ids=CASES)
def test_words_colours_and_exit_status_agree(change, total, hot, rest, status):
    files = sides(**change)
    expected = {"main": total, "hot": hot, "a": rest, "b": rest, "c": rest}
    text = ghcprof("diff", *files, "--fail-above", 5, status=status).stdout
    assert f"{WORDS[total]})" in text.splitlines()[0]
    assert ("No significant change" in text) == (set(expected.values()) == {SAME})
    marks = {row.split()[-1]: re.sub(r"[^*?]", "", row.split()[2]) for row in text.splitlines()[-len(expected):]}
    assert marks == {name: {SAME: "", UNCLEAR: "?"}.get(verdict, "*") for name, verdict in expected.items()}

    report = diff(*files, "--fail-above", 5, status=status)
    assert (report["total"]["verdict"], verdicts(report)) == (total, expected)
    assert report["significant"] == bool({"higher", "lower"} & set(expected.values()))
    assert {name: verdict for name, _, verdict in drawn(*files)} == {"all": total, **expected}
    assert f"{WORDS[total]})" in Path("change.svg").read_text().split("<g>")[0]


def test_the_rise_of_most_of_a_program_is_found_by_the_rest():
    report = diff(folded("1.folded", {"main;hot": 80000, "main;rest": 20000}),
                  folded("2.folded", {"main;hot": 100000, "main;rest": 20000}))
    assert verdicts(report) == {"main": "higher", "hot": "higher", "rest": SAME} and report["control"] == 0


def test_a_function_that_stays_while_all_else_falls_is_not_called_slower_or_unchanged():
    assert verdicts(diff(*sides(0.8, c=1.25)))["c"] == UNCLEAR


def test_a_program_of_one_function_has_no_control():
    files = folded("1.folded", {"main;hot": 100000}), folded("2.folded", {"main;hot": 125000})
    result = ghcprof("diff", *files, "--fail-above", 10, status=4)
    assert "cannot tell" in result.stdout and "cannot tell" in result.stderr
    ghcprof("diff", *files, "--fail-above", 30)


@pytest.mark.parametrize("flags", [["--drift", 0], ["--noise", 2], ["-e", "calls"]], ids=str)
def test_without_drift_a_common_rise_is_a_change(flags):
    assert diff(*sides(1.12), *flags, "--fail-above", 10, status=3)["total"]["verdict"] == "higher"


def test_shares_are_compared_whatever_the_lengths():
    assert not diff(*sides(3), "--normalize", "--fail-above", 0)["significant"]
    assert verdicts(diff(*sides(3, hot=1.15), "--normalize", "--fail-above", 2, status=3))["hot"] == "higher"


def test_a_change_that_is_spread_over_many_paths_is_drawn():
    def side(path, count):
        return folded(path, {f"main;c{i}{leaf}": n for i in range(100) for leaf, n in ((";hot", count), ("", 900))})
    boxes = drawn(side("1.folded", 100), side("2.folded", 125), "--min-percent", 0)
    assert [verdict for name, _, verdict in boxes if name == "hot"] == ["higher"] * 100


def program(name, hot):
    process = Process(name)
    return build(f"{name}.data", Samples("main/Main.main;main/Main.hot", hot, process),
                 Samples("main/Main.main;main/Main.rest", 2000, process), Samples(f"{name}:<0x10>", 500, process))


@pytest.mark.parametrize("forms", [("data", "data"), ("folded", "folded"), ("data", "folded")], ids="-".join)
def test_binaries_of_different_names_are_matched(forms):
    for name, hot in ("old", 1000), ("new", 2000):
        ghcprof("report", program(name, hot), "-o", f"{name}.folded")
    files = f"old.{forms[0]}", f"new.{forms[1]}"
    assert {name: verdict for name, _, verdict in drawn(*files)} == {
        "all": "higher", "old → new": "higher", "Main.main": "higher", "Main.hot": "higher", "Main.rest": SAME,
        "old → new:<0x10>": SAME}
    assert "old → new;Main.main;Main.hot 1000 2000\n" in ghcprof("diff", *files, "-f", "folded").stdout


def test_a_root_that_both_sides_have_is_not_renamed():
    boxes = drawn(folded("1.folded", {"a;f": 900, "b;f": 100}), folded("2.folded", {"a;f": 100, "c;f": 900}))
    assert {name for name, _, _ in boxes} == {"all", "a", "b", "c", "f"}


def test_two_times_of_one_recording():
    recording = build("r.data", Samples("f", 500), Samples("g", 500), Samples("f", 1000))
    rows = diff(recording, "--before", "..+1s", "--after", "+1s..")["functions"]
    assert {row["name"]: (row["self"]["before"], row["self"]["after"]) for row in rows} == \
        {"f": (5e8, 1e9), "g": (5e8, 0)}


def test_periods_are_not_set_against_a_recordings_time():
    files = program("app", 1000), folded("perf.folded", {"app;Main.hot": 250000 * 1000, "app;Main.rest": 250000})
    assert "--normalize" in ghcprof("diff", *files, status=2).stderr
    assert verdicts(diff(*files, "--normalize"))["Main.hot"] == "higher"


def results(path, mean):
    Path(path).write_text("".join(f"p//run//system//wall_seconds\t{mean + step}\n" for step in [-0.001, 0, 0.001] * 4))
    return path


@pytest.mark.parametrize("mean, verdict, words, status", [(1, SAME, SAME, 0), (1.02, UNCLEAR, UNCLEAR, 4),
                                                          (0.98, UNCLEAR, UNCLEAR, 0), (1.1, "higher", "slower", 3)])
def test_result_files_agree_with_their_exit_status(mean, verdict, words, status):
    arguments = results("a.tsv", 1), results("b.tsv", mean), "--fail-above", "wall=1"
    assert words in ghcprof("diff", *arguments, status=status).stdout
    metric, = diff(*arguments, status=status)["comparisons"][0]["metrics"].values()
    assert metric["verdict"] == verdict


@pytest.mark.parametrize("machine, flags", [(1, []), (1.15, []), (0.7, []), (2, ["--normalize"])], ids=str)
def test_the_page_judges_as_the_table_and_the_svg_do(open_page, machine, flags):
    generator = random.Random(4)
    before = {f"main;f{i}": 40000 / (i + 2) for i in range(60)}
    after = {stack: count * machine * (1 if i % 3 else generator.uniform(0.5, 1.6))
             for i, (stack, count) in enumerate(before.items())}
    arguments = folded("1.folded", before), folded("2.folded", after), *flags
    expected = verdicts(diff(*arguments))
    assert len(set(expected.values())) >= 3
    ghcprof("diff", *arguments, "-o", "change.html")
    page = open_page("change.html")
    boxes = drawn(*arguments)
    assert {name: verdict for name, _, verdict in boxes[1:]} == expected
    for name, _, rect in svg_boxes("change.svg")[2:8]:
        middle = (float(rect.get("x")) + float(rect.get("width")) / 2 - 16) / 1168
        assert verdict_of_colour(*page.box_colour(2, middle)[:3]) == expected[name]
    page.press("3")
    classes = {"greater": "higher", "less": "lower", "quiet": SAME, "doubtful": UNCLEAR}
    shown = page.driver.execute_script(
        "return [...document.querySelectorAll('#functions td:nth-child(4) .gauge')].map(e => e.classList[1])")
    assert {row[6]: classes[name] for row, name in zip(page.rows("#functions"), shown)} == expected
