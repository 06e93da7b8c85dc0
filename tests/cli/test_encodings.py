"""Every command reads the same encodings, and refuses the others in the same words."""
import json
from pathlib import Path

import pytest

from support.product import Stacks, ghcprof

READ = pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1", "cp1252", "utf-16"])


@READ
def test_folded_stacks(encoding):
    Path("in.folded").write_text("caf\xe9;b 3\r\ncaf\xe9;c 1", encoding)
    assert Stacks.of("in.folded") == {("caf\xe9", "b"): 3, ("caf\xe9", "c"): 1}


@READ
def test_result_files(encoding):
    Path("a.tsv").write_text("caf\xe9//run//x\t2\n", "utf-8")
    Path("b.csv").write_text("value;metric;program\n3;run//x;caf\xe9", encoding)
    comparison, = json.loads(ghcprof("diff", "a.tsv", "b.csv", "-f", "json").stdout)["comparisons"]
    assert comparison["after"] == "caf\xe9" and comparison["metrics"]["run//x"]["change_percent"] == 50


@pytest.mark.parametrize("text", ["cafe\u0301//run//x\t2\ncaf\xe9//run//x\t4\n",
                                  json.dumps([[["cafe\u0301", "run", "x"], 2], [["caf\xe9", "run", "x"], 4]])],
                         ids=["TSV", "JSON"])
def test_an_accent_that_is_stored_apart_names_the_same_program(text):
    Path("a").write_text("caf\xe9//run//x\t2\n", "utf-8")
    Path("b").write_text(text, "utf-8")
    comparison, = json.loads(ghcprof("diff", "a", "b", "-f", "json").stdout)["comparisons"]
    assert comparison["metrics"]["run//x"]["after"]["mean"] == 3


@pytest.mark.parametrize("padding", ["", " "])
def test_a_long_result_file_is_recognised_wherever_its_start_is_cut(padding):
    Path("a.json").write_text("[" + padding + ",".join(['[["' + "\xe9" * 100 + '", "run", "x"], 10]'] * 400) + "]",
                              "utf-8-sig")
    assert json.loads(ghcprof("diff", "a.json", "a.json", "-f", "json").stdout)["comparisons"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text, command", [("a;b 3\n", ["report"]), ("p//run//x\t1\n", ["diff", "in"]),
                                           ("p//run//x\t1\n", ["diff", "a.tsv"])])
def test_utf16_without_a_mark_is_refused_with_a_remedy(encoding, text, command):
    Path("a.tsv").write_text(text)
    Path("in").write_text(text, encoding)
    assert "save text as UTF-8" in ghcprof(*command, "in", status=1).stderr


@pytest.mark.parametrize("data",
                         ["a\u2013\u20ac;b 3\r\n".encode("cp1252"),
                          "\ufeffa\u2013\u20ac;b 3\r\n".encode("utf-16-be")],
                         ids=["Windows-1252", "big-endian"])
def test_the_signs_of_windows(data):
    Path("in.folded").write_bytes(data)
    assert Stacks.of("in.folded") == {("a\u2013\u20ac", "b"): 3}
