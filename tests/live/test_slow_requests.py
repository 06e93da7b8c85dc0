"""docs/slow-requests.md: its middleware is compiled, and its commands are run on the service that it describes."""
import re
import shlex
from pathlib import Path

import pytest

from support import compilers, service
from support.product import ROOT, ghcprof, report_json
from support.trace import Trace

GUIDE = (ROOT / "docs/slow-requests.md").read_text()


@pytest.mark.full
@pytest.mark.alone
def test_the_guide_finds_each_cause():
    ghc = compilers.GHC_9_10
    ghc.install("libghc-warp-dev")
    Path("Labels.hs").write_text(re.search(r"```haskell\n(.*?)```", GUIDE, re.S)[1])
    shop = ghc.program(["Shop.hs", Path("Labels.hs").absolute()], "-threaded", "-finfo-table-map",
                       "-optl-l:libcrypt.so.1")
    record, *reports = (shlex.split(line) for line in re.findall(r"^    (?:sudo )?ghcprof (.*)", GUIDE, re.M))
    paths = ["/login", "/stock", "/stock", *["/search"] * 40]
    with service.loaded(ghc.command(shop, "+RTS", "-N2"), paths, 50, clients=2) as process:
        ghcprof(*(process.pid if word == "4242" else word for word in record))
    pauses, _, _, stock, search, _, _ = (ghcprof(*report).stdout for report in reports)
    assert "Main.checkPassword" in pauses.split("Kept waiting by\n")[1]
    assert report_json("ghcprof.data", "-e", "pause", "--by", "label")["functions"][0]["name"] == "GET /login"
    assert "[wait: delay]" in stock and re.search(r"owner\n.*Main.cheapest", search)
    names = {event["name"] for event in Trace(Path("requests.trace.json").read_text()).events}
    assert {"GET /login", "GET /stock", "waiting for Main.checkPassword", "heap"} <= names
