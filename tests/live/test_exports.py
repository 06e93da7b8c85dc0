"""Other tools open the exports and agree with `report`; `diff` tells a change from noise."""
import json
import os
import re
import shutil
import xml.etree.ElementTree as xml
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from support import compilers
from support.browser import chromium, npm_package, wait_for
from support.product import Stacks, ghcprof, report_json, run
from support.recording import DENSE, launch

GHC = compilers.GHC_9_6


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("exports"))
        return launch(GHC.plugin_command("own", "-g"), "-e", "cpu,alloc")


def top_rows(recording, *flags, count=8):
    return report_json(recording.path, "--limit", count, *flags)["functions"]


@pytest.mark.parametrize("event, index, unit", [("cpu", "samples", ""), ("alloc", "alloc_space", "B")])
def test_go_tool_pprof(recording, event, index, unit):
    ghcprof("report", recording.path, "-o", "profile.pb.gz")
    table = run(["go", "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0", "-sample_index", index,
                 *(["-unit", unit] if unit else []), "profile.pb.gz"]).stdout
    rows = {name: (int(flat), int(total)) for flat, total, name in
            re.findall(rf"^ *(\d+){unit} +\S+ +\S+ +(\d+){unit} +\S+  (.*)$", table, re.M)}
    stacks = recording.stacks("-e", event)
    assert f"of {stacks.total()}{unit} total" in table
    for row in top_rows(recording, "-e", event):
        assert rows[row["name"]] == (stacks.where(lambda stack: stack[-1] == row["name"]).total(),
                                     stacks.where(lambda stack: row["name"] in stack).total())


def test_speedscope(recording):
    ghcprof("report", recording.path, "-o", "profile.speedscope.json")
    document = json.loads(Path("profile.speedscope.json").read_text())
    frames, profile = document["shared"]["frames"], document["profiles"][document.get("activeProfileIndex", 0)]
    assert sum(len(each["samples"]) for each in document["profiles"]) == recording.json["samples"]
    assert any(frame.get("file", "").endswith("SlowPlugin.hs") and frame["line"] for frame in frames)
    encoded = run(["base64", "-w0", "profile.speedscope.json"]).stdout
    Path("profile.js").write_text(f'speedscope.loadFileFromBase64("profile.speedscope.json", "{encoded}")')
    page = npm_package("speedscope") / "dist/release/index.html"
    with chromium() as driver:
        driver.get(f"{page.as_uri()}#localProfilePath={Path('profile.js').absolute()}")
        wait_for(driver, "document.title.includes(' - speedscope')")
        driver.find_element(By.TAG_NAME, "body").send_keys("3")
        cells = wait_for(
            driver, "(rows => rows.length > 5 && rows)([...document.querySelectorAll('tr')]"
            ".map(row => [...row.cells].map(cell => cell.textContent)).filter(row => row[0]?.includes('%')))")
    process, thread = re.fullmatch(r"(\S+) pid:\d+ os-thread:(\d+)", profile["name"]).groups()
    expected = report_json(recording.path, "--os-thread", thread, "--process", process, "--limit", 3)
    assert expected["samples"] == len(profile["samples"])
    for (total, own, name), row in zip(cells, expected["functions"]):
        shares = [float(re.search(r"\(([\d.]+)%", text)[1]) / 100 for text in (total, own)]
        assert shares[1] == pytest.approx(row["self_samples"] / expected["samples"], abs=0.006)
        assert name != row["name"] or shares == pytest.approx(
            [row[key] / expected["samples"] for key in ("total_samples", "self_samples")], abs=0.006)
    most = expected["functions"][0]["self_samples"]
    assert cells[0][2] in [row["name"] for row in expected["functions"] if row["self_samples"] == most]


def test_flamegraph_pl(recording):
    ghcprof("report", recording.path, "-o", "profile.folded")
    script = next(Path("/usr").glob("**/flamegraph.pl"), None) if not shutil.which("flamegraph.pl") else "flamegraph.pl"
    titles = re.findall(r"<title>(.*?) \(([\d,]+) samples",
                        run(["perl", script, "--minwidth", 0, "profile.folded"]).stdout)
    totals = {}
    for name, count in titles:
        totals[name] = totals.get(name, 0) + int(count.replace(",", ""))
    assert totals["all"] == recording.json["samples"]
    # It rewrites the names of kernel frames, and some punctuation.
    for name in [row["name"] for row in top_rows(recording, count=50) if re.fullmatch(r"[\w.]+", row["name"])][:3]:
        assert totals[name] == sum(count * stack.count(name) for stack, count in recording.stacks().items())


def test_questions_agree_with_the_stacks(recording):
    stacks, slow = recording.stacks(), "SlowPlugin.slowPass"
    focused = recording.stacks("--focus", slow)
    assert focused.total() == stacks.under(slow).total() == stacks.total() - recording.stacks("--ignore", slow).total()
    hidden = recording.stacks("--hide", "SlowPlugin")
    assert hidden.total() == stacks.total() and not any(
        frame.startswith("SlowPlugin.") for stack in hidden for frame in stack)
    assert recording.stacks("--callers", slow).total() == focused.total()
    assert {stack[0] for stack in recording.stacks("--invert")} == {stack[-1] for stack in stacks}
    assert all(len(set(stack[1:])) == len(stack[1:]) for stack in recording.stacks("--fold-recursion"))
    assert recording.stacks("--until", "+1s").total() + recording.stacks("--since", "+1s").total() == stacks.total()
    assert recording.stacks("--by", "module").share("SlowPlugin") >= stacks.share(slow)
    assert Stacks.of(recording.path, recording.path).total() == 2 * stacks.total()
    assert [plugin["name"] for plugin in recording.json["plugins"]] and "plugin" in recording.screen.lower()


def test_a_hostile_label_stays_text():
    Path("Label.hs").write_text('import GHC.Conc\nmain = myThreadId >>= (`labelThread` "a;b\\ESC[2J\\n<i> 7") >> '
                                'print (length (show (3 ^ 9000000)))')
    recording = launch(GHC.command(GHC.program([Path("Label.hs").absolute()])))
    assert "\x1b" not in recording.screen
    assert "label:a:b?[2J?<i>_7" in {stack[1] for stack in recording.stacks("--split", "label")}


def changes(before, after):
    rows = json.loads(ghcprof("diff", before.path, after.path, "-f", "json", "--process", "shares").stdout)["functions"]
    return [row["name"] for row in rows if row["significant"]]


@pytest.mark.one_case
def test_diff_puts_the_doubled_function_first(ghc):
    source = (compilers.WORKLOADS / "Shares.hs").read_text()
    edited = source.replace("worker 300000 s + 2\ncallerC", "worker 600000 s + 2\ncallerC") \
                   .replace("data Box =", "data Extra = Extra Int Int deriving (Eq, Ord, Show)\ndata Box =")
    assert edited.count("worker 600000") == 2
    os.mkdir("edited")
    Path("edited/Shares.hs").write_text(edited)
    flag = ghc.name_flags[-1]
    programs = ghc.shares(flag), ghc.program([Path("edited/Shares.hs").absolute(), "burn.c"], flag)
    # Taking turns on one core, both meet the same machine, whatever else it is doing.
    one_core = ["taskset", "-c", max(os.sched_getaffinity(0))]
    with ThreadPoolExecutor(2) as pool:
        before, after = pool.map(lambda program: launch([*one_core, *ghc.command(program, "shares", 0.6)], *DENSE),
                                 programs)
    assert changes(before, after)[0] == "Main.callerB"
    ghcprof("diff", before.path, after.path, "-o", "change.svg")
    assert "Main.callerB" in "".join(xml.parse("change.svg").getroot().itertext())
