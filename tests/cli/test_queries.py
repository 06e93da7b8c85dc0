"""Each option that chooses samples or shapes stacks, on a recording whose every sample is known."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from support import pprof
from support.built_recording import PERIOD, START_SECONDS, Process, Samples, build
from support.page import svg_boxes
from support.page_payload import page_header
from support.product import Stacks, ghcprof, report_json

MAIN, INSERT = "main/Main.main", "containers/Data.Map.insert"
TOOL = Process("tool", 200)


@pytest.fixture
def recording():
    """One sample a millisecond, in this order."""
    return build("r.data",
                 Samples(f"{MAIN};main/Main.load;{INSERT}@10", 40, thread=4, label="loader"),
                 Samples(f"{MAIN};main/Main.load.go;{INSERT}@11", 10, thread=4, label="loader"),
                 Samples(f"{MAIN};main/Serve.reply;{INSERT}@10", 25, thread=5, label="server", capability=1),
                 Samples(f"{MAIN};main/Serve.reply;write", 15, thread=5, label="server", capability=1),
                 Samples("main/Tool.even;main/Tool.odd;main/Tool.even;main/Tool.odd", 10, TOOL),
                 Samples(f"{MAIN};main/Main.load", 3, event="alloc", weight=1000))


def lines(*stacks):
    return Stacks.parse("\n".join(stacks))


LOAD, GO = "app;Main.main;Main.load;Data.Map.insert", "app;Main.main;Main.load.go;Data.Map.insert"
REPLY, WRITE = "app;Main.main;Serve.reply;Data.Map.insert 25", "app;Main.main;Serve.reply;write 15"
RECURSION = "tool;Tool.even;Tool.odd;Tool.even;Tool.odd 10"
ANSWERS = {
    "": [f"{LOAD} 40", f"{GO} 10", REPLY, WRITE, RECURSION],
    "-e alloc": ["app;Main.main;Main.load 3000"],
    "--pid 200": [RECURSION],
    "--process to*": [RECURSION],
    "--thread 5": [REPLY, WRITE],
    "--label serv*": [REPLY, WRITE],
    "--capability 1": [REPLY, WRITE],
    "--os-thread 101,200": [REPLY, WRITE, RECURSION],
    "--since 50ms --until +90ms": [REPLY, WRITE],
    "--until 20ms": [f"{LOAD} 20"],
    f"--until @{START_SECONDS + 1} --since 90ms": [RECURSION],
    "--focus Main.load": ["app;Main.load;Data.Map.insert 40", "app;Main.load.go;Data.Map.insert 10"],
    "--focus Serve": ["app;Serve.reply;Data.Map.insert 25", "app;Serve.reply;write 15"],
    "--focus containers": ["app;Data.Map.insert 75"],
    "--focus *.insert --focus write": ["app;Data.Map.insert 75", "app;write 15"],
    "--ignore Data.Map": [WRITE, RECURSION],
    "--focus Serve --ignore write": ["app;Serve.reply;Data.Map.insert 25"],
    "--hide containers --thread 5": ["app;Main.main;Serve.reply 25", WRITE],
    "--callers Data.Map.insert": ["Data.Map.insert;Main.load;Main.main;app 40",
                                  "Data.Map.insert;Main.load.go;Main.main;app 10",
                                  "Data.Map.insert;Serve.reply;Main.main;app 25"],
    "--callers Serve.reply": ["Serve.reply;Main.main;app 40"],
    "--invert --focus write": ["write;app 15"],
    "--fold-recursion --pid 200": ["tool;Tool.even;Tool.odd 10"],
    "--by module --thread 5 --ignore write": ["app;Main;Serve;Data.Map 25"],
    "--by package --ignore write": ["app;main;containers 75", "tool;main 10"],
    "--by line --focus containers": ["app;Data.Map.insert (Data.Map.hs:10) 65",
                                     "app;Data.Map.insert (Data.Map.hs:11) 10"],
    "--split label --focus containers": ["app;label:loader;Data.Map.insert 50", "app;label:server;Data.Map.insert 25"],
    "--split label --by module --pid 200": ["tool;label:[none];Tool 10"],
    "--split thread,pid --focus write": ["app;pid:100;thread:5;write 15"],
    "--split os-thread,capability --focus write": ["app;capability:1;os-thread:101;write 15"],
}


@pytest.mark.parametrize("flags", ANSWERS)
def test_a_query(recording, flags):
    assert Stacks.of(recording, *flags.split()) == lines(*ANSWERS[flags])


def self_in_json(path):
    return {row["name"]: row["self_samples"] for row in json.loads(Path(path).read_text())["functions"] if row["self"]}


def self_in_speedscope(path):
    document, counts = json.loads(Path(path).read_text()), Counter()
    for profile in document["profiles"]:
        for stack, weight in zip(profile["samples"], profile["weights"]):
            counts[document["shared"]["frames"][stack[-1]]["name"]] += weight / PERIOD
    return counts


def self_in_pprof(path):
    profile, counts = pprof.parse(Path(path).read_bytes()), Counter()
    names = {function.id: profile.string_table[function.name] for function in profile.function}
    leaves = {location.id: names[location.line[0].function_id] for location in profile.location}
    for sample in profile.sample:
        counts[leaves[sample.location_id[0]]] += sample.value[0]
    return +counts


QUERY = "--focus", "Serve", "--since", "60ms"


@pytest.mark.parametrize("path, read", [("p.json", self_in_json), ("p.speedscope.json", self_in_speedscope),
                                        ("p.pb.gz", self_in_pprof)])
def test_an_export_answers_the_query(recording, path, read):
    ghcprof("report", recording, *QUERY, "-o", path)
    assert read(path) == {"Data.Map.insert": 15, "write": 15}


@pytest.mark.parametrize("form", ["summary", "top", "tree"])
def test_a_table_answers_the_query(recording, form):
    text = ghcprof("report", recording, *QUERY, "-f", form).stdout
    assert re.search(r"50\.0%.*Data\.Map\.insert", text) and re.search(r"50\.0%.*write", text)
    assert "Main.load" not in text


def test_a_picture_answers_the_query_and_says_which(recording):
    ghcprof("report", recording, *QUERY, "-o", "p.svg", "-o", "p.html")
    assert {name: amount.split()[-1] for name, amount, _ in svg_boxes("p.svg")} == \
        {"all": "100.0%", "app": "100.0%", "Serve.reply": "100.0%", "Data.Map.insert": "50.0%", "write": "50.0%"}
    header = page_header("p.html")
    assert {"--focus Serve", "part of the time only"} <= set(header["facts"]) and header["layers"][0]["samples"] == 30


def test_recursion_counts_once_in_a_total(recording):
    rows = {row["name"]: (row["self_samples"], row["total_samples"]) for row in report_json(recording)["functions"]}
    assert (rows["Tool.even"], rows["Tool.odd"], rows["Main.main"]) == ((0, 10), (10, 10), (0, 90))


def test_a_table_is_sorted_and_cut(recording):
    assert [row["name"] for row in report_json(recording, "--limit", 2)["functions"]] == ["Data.Map.insert", "write"]
    top = ghcprof("report", recording, "-f", "top", "--sort", "total", "--limit", 1).stdout
    assert "Main.main" in top and "Data.Map.insert" not in top
    tree = ghcprof("report", recording, "-f", "tree", "--min-percent", 20).stdout
    assert "Serve.reply" in tree and "write" not in tree


def test_recordings_merge(recording):
    assert Stacks.of(recording, recording, "--focus", "write") == lines("app;write 30")


def test_folded_stacks_answer_as_their_recording_does(recording):
    ghcprof("report", recording, "-o", "p.folded")
    assert Stacks.of("p.folded", "--ignore", "Data.Map") == lines(WRITE, RECURSION)
    assert Stacks.of("p.folded", "--callers", "write") == Stacks.of(recording, "--callers", "write")
    assert "use --focus, or a recording" in ghcprof("report", "p.folded", "--split", "thread", status=2).stderr


@pytest.mark.parametrize("flags, status, reason", [
    ("--focus Nothing", 0, "matches no function"), ("--since 10s", 0, "no samples are selected"),
    ("-e wall", 1, "record with -e wall"), ("-e cpu --by closure", 2, "needs -e alloc"),
    ("--since 2s --until 1s", 2, "ends before it starts"), ("-f pdf", 2, "no format 'pdf'")])
def test_a_query_without_an_answer_says_why(recording, flags, status, reason):
    assert reason in ghcprof("report", recording, *flags.split(), status=status).stderr
