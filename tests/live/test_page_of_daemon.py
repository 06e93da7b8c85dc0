"""The daemon's page: its host and clock, and moving in time."""
import re
import socket
import subprocess
import time
from datetime import datetime

import pytest

from support.browser import wait_for
from support.daemon import daemon, own_program
from support.page import percent


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A daemon that has seen one program run twice, and the seconds before, between and after."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("served"))
        program = own_program()
        with daemon(program.name, "-F", 997) as running:
            running.log, running.times = running.log.absolute(), [int(time.time())]
            for _ in range(2):
                subprocess.run(["timeout", "1", program, "shares"], stdout=subprocess.DEVNULL)
                running.times.append(int(time.time()) + 1)
                time.sleep(1)
            running.program = program.name
            yield running


def window(page):
    """Each range that the page names, in seconds since 1970."""
    ranges = re.findall(r"(\S+) (\S+) to (?:(\d+-\d+-\d+) )?([\d:]+)", page.text("#window"))
    return [tuple(datetime.fromisoformat(text).timestamp() for text in (f"{day} {start}", f"{last or day} {end}"))
            for day, start, last, end in ranges]


def leave(page, action):
    page.driver.execute_script("window.old = true")
    action()
    wait_for(page.driver, "!window.old")
    page.wait_until_drawn()


def test_it_names_the_host_and_the_time_that_was_asked_for(open_page, served):
    start, _, end = served.times
    page = open_page(f"{served.url}/flamegraph?since=@{start - 300}&until=@{end}")
    assert page.text("#host") == socket.gethostname() and window(page) == [(start - 300, end)]
    assert time.strftime("%H:%M", time.localtime(start - 120)) in " ".join(dict(page.drawn_texts("#timeline-canvas")))
    assert page.track("CPU time", 0.5) == {} and page.box(1, 0.5)[0] == served.program


def test_moving_in_time_keeps_the_view(open_page, served):
    start, middle, _ = served.times
    page = open_page(f"{served.url}/flamegraph?since=@{start}&until=@{middle}&process={served.program}", "#view=tree")
    whole = page.text("#chosen")
    leave(page, lambda: page.click("#earlier"))
    assert window(page) == [(2 * start - middle, start)] and page.shown("#nothing")
    leave(page, lambda: page.click("#later"))
    assert page.text("#chosen") == whole and page.shown("#tree") and "process=" in page.driver.current_url
    leave(page, lambda: page.choose("#recent", "Last hour"))
    assert window(page)[0] == pytest.approx((time.time() - 3600, time.time()), abs=60)


def test_two_ranges_are_compared(open_page, served):
    start, middle, end = served.times
    amounts = [open_page(f"{served.url}/flamegraph?since=@{since}&until=@{since + 60}").text("#chosen")
               for since in (middle - 60, middle)]
    page = open_page(f"{served.url}/flamegraph?since=@{middle}&until=@{middle + 60}")
    page.click("#compare")
    leave(page, lambda: page.click("#ask"))
    assert window(page) == [(middle - 60, middle), (middle, middle + 60)]
    assert page.box(0, 0.5)[1].startswith(" → ".join(amounts))

    page = open_page(f"{served.url}/flamegraph?before=@{start - 600}..@{middle}&after=@{middle}..@{end}")
    assert "scaled to match" in page.text("#facts")
    assert percent(page.box(0, 0.5)[1].rsplit("(", 1)[1].lstrip("+−")) == 0


def test_a_new_daemon_has_no_samples(open_page):
    with daemon("nothing") as running:
        page = open_page(f"{running.url}/flamegraph")
        assert page.shown("#nothing") and window(page)[0][1] - window(page)[0][0] == pytest.approx(600, abs=1)


def test_times_that_people_type(served):
    soon = time.strftime("%H:%M:%S", time.localtime(time.time() + 30))
    for query in ["since=+2s", "until=+2s", "since=2001-02-03T04:05+01:00", "since=2001-02-03+04:05",
                  f"since=1m&until={soon}", "before=+0s..+1s&after=+1s..+2s"]:
        served.get(f"/flamegraph?{query}")
    time.sleep(3 * (time.localtime().tm_sec > 57))
    served.get(time.strftime("/flamegraph?since=%H:%M&until=%H:%M"))
    for query in ["before=2m..1m", "before=..1m&after=1m..", "before=1m..2m&after=1m..", "before=2m&after=1m",
                  "before=2m..1m&after=1m..&since=1h", "before=2m..1m&after=1m..&seconds=1"]:
        served.get(f"/flamegraph?{query}", 400)
    served.get("/debug/pprof/profile?before=2m..1m&after=1m..", 400)
