"""Scraping by a stand-in for Parca: each stored sample arrives exactly once."""
import re
import time
from pathlib import Path

import pytest

from support.daemon import daemon, own_program, stored_samples
from support.parca import Parca
from support.product import ROOT
from support.recording import started, wait_until

DOCUMENTED = re.search(r"^    scrape_configs:\n(?:     .*\n)+", (ROOT / "docs/fleet.md").read_text(), re.M)[0]
WITHOUT_DELTA = DOCUMENTED.replace(", delta: true", "").replace("memory: {enabled: false}", "memory: {enabled: true}")


@pytest.mark.parametrize("configuration, options, events", [
    pytest.param(DOCUMENTED, {}, "cpu", id="documented"),
    pytest.param(WITHOUT_DELTA, {}, "cpu,alloc", id="without-delta"),
    pytest.param(DOCUMENTED, {"agent": "another"}, "cpu", id="another-scraper", marks=pytest.mark.full)])
def test_scrapes_leave_no_gap_and_do_not_overlap(configuration, options, events):
    program = own_program()
    Path("token").write_text("sesame\n")
    with daemon(program.name, "-F", 997, "-e", events, "--token-file", "token") as running, \
            Parca(configuration, running.url, "sesame", 1, **options) as parca:
        wait_until(lambda: parca.has_scraped_until(0))
        with started([program, "shares", 1000]):
            wait_until(lambda: parca.has_scraped_until(0) and
                       sum(bool(profile.sample) for profile in parca.profiles["process_cpu"]) >= 3)
        ended = time.time()
        wait_until(lambda: parca.has_scraped_until(ended + 0.1))
    assert parca.samples("process_cpu") == stored_samples() > 100
    if "alloc" in events:
        assert parca.samples("memory") == stored_samples("store", "-e", "alloc") > 0
