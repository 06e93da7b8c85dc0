"""A thread that changes its label has its time under each label, in every view."""
import re

import pytest

from support.built_recording import Samples, build
from support.page_payload import page_facets
from support.product import ghcprof, report_json


@pytest.fixture
def recording():
    return build("r.data", Samples("main/Main.parse", 50, thread=4, label="parse"),
                 Samples("main/Main.idle", 11, thread=5),
                 Samples("main/Main.parse", 26, thread=4, label="parse"),
                 Samples("main/Main.print", 13, thread=4, label="print"))


def test_json(recording):
    assert [(row["thread"], row["label"], row["samples"]) for row in report_json(recording)["threads"]] == \
        [(4, "parse", 76), (4, "print", 13), (5, None, 11)]


def test_the_summary(recording):
    rows = re.findall(r"([\d.]+)% .* 4 (\w+)$", ghcprof("report", recording).stdout, re.MULTILINE)
    assert rows == [("76.0", "parse"), ("13.0", "print")]


def test_the_menu_of_the_page(recording):
    ghcprof("report", recording, "-o", "p.html")
    assert page_facets("p.html")["Threads"] == ["parse: thread 4", "print: thread 4", "thread 5"]
