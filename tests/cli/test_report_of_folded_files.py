"""`report` and `diff` on folded stacks that another tool or a person wrote."""
import json
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support import pprof
from support.product import Stacks, ghcprof

HOSTILE = ["</script><img src=x>", ">>=", "<|>", '"\\', "=1+1", "a&b", "\x1b[31mred", "\u202eexe"]


@pytest.mark.parametrize("form", ["summary", "top", "tree", "folded", "svg", "json", "speedscope", "pprof"])
def test_hostile_names_stay_text(form):
    Path("hostile.folded").write_text("".join(f"main;{name} 5\n" for name in HOSTILE))
    ghcprof("report", "hostile.folded", "-f", form, "-o", "out")
    if form == "pprof":
        text = "\n".join(pprof.parse(Path("out").read_bytes()).string_table)
    elif form == "svg":
        text = "\n".join(xml.parse("out").getroot().itertext())
    elif form in ("json", "speedscope"):
        document = json.loads(Path("out").read_text())
        text = "\n".join(row["name"] for row in document.get("functions") or document["shared"]["frames"])
    else:
        text = Path("out").read_text()
    assert all(name in text for name in HOSTILE[:6]) and "\x1b" not in text and "\u202e" not in text


@pytest.mark.parametrize("text",
                         [b"\xef\xbb\xbfa;b 3\r\n\r\na;c 1\r\n", b"# caf\xe9\na;b 3\na;c 1", b"a;b\t3 \n\na;c  1"],
                         ids=["BOM", "Latin-1", "spaces"])
def test_folded_files_as_people_save_them(text):
    Path("in.folded").write_bytes(text)
    assert Stacks.of("in.folded") == {("a", "b"): 3, ("a", "c"): 1}


def test_a_malformed_line_is_reported_with_its_number():
    Path("in.folded").write_text("a;b 3\n\na;c many\n")
    assert "in.folded: line 3" in ghcprof("report", "in.folded", status=1).stderr


@pytest.mark.parametrize("limits, status", [([50], 3), (["250%"], 0), ([50, 250], 3), ([250, 50], 3), (["1,5"], 2)],
                         ids=str)
def test_diff_applies_every_limit(limits, status):
    Path("before.folded").write_text("main;work 1000\n")
    Path("after.folded").write_text("main;work 3000\n")
    ghcprof("diff", "before.folded", "after.folded", *(f"--fail-above={limit}" for limit in limits), status=status)


def test_diff_warns_of_an_option_that_it_ignores():
    Path("in.folded").write_text("main;work 1000\n")
    assert "for result files" in ghcprof("diff", "in.folded", "in.folded", "--summarize").stderr
