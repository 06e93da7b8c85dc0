"""A service with two leaks, while it answers requests."""
import http.client
import shutil
import threading

import pytest

from support import compilers
from support.heaps import snapshot
from support.product import ROOT, run
from support.recording import started, wait_until

FOLDER = compilers.WORKLOADS / "service"
EXTENSIONS = ("ImportQualifiedPost OverloadedStrings DeriveAnyClass DeriveGeneric DerivingStrategies RecordWildCards "
              "BangPatterns FlexibleContexts")
REQUESTS = 15_000


def build(ghc):
    def make(folder):
        run(["flock", ghc.root, ROOT / "tests/tools/make-root", ghc.suite, ghc.root, "libghc-aeson-dev",
             "libghc-warp-dev"])
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
        ghc.run("ghc", "-v0", "-O", "-threaded", ghc.name_flags[-1], *(f"-X{name}" for name in EXTENSIONS.split()),
                "Main.hs", "-o", "shop", cwd=folder)
        ghc.run("strip", "shop", "-o", "stripped", cwd=folder)
    return compilers.cached(("service", ghc.series), sorted(FOLDER.rglob("*.hs")), make)


@pytest.mark.full
@pytest.mark.parametrize("name", ["shop", "stripped"])
def test_both_leaks_are_found_under_load(ghc, name):
    answers, done = [], threading.Event()

    def ask(port):
        connection = http.client.HTTPConnection("127.0.0.1", port)
        while not done.is_set():
            connection.request("GET", "/product/42")
            with connection.getresponse() as response:
                answers.append(response.read() and response.status)

    with started(ghc.command(build(ghc) / name)) as process:
        client = threading.Thread(target=ask, args=[int(process.stdout.readline())])
        client.start()
        try:
            while len(answers) < REQUESTS:
                wait_until(lambda seen=len(answers): len(answers) > seen)
            suspects = {each["kind"]: each for each in snapshot("-p", process.pid)["suspects"]}
        finally:
            done.set()
            client.join()
    assert set(answers) == {200}
    assert set(suspects) == {"slices", "thunk_chain"}
    assert "Data.IntMap.Internal.Tip" in suspects["slices"]["path"]
    assert REQUESTS / 4 <= suspects["slices"]["count"] <= len(answers) / 4 + 1
    assert REQUESTS - 1 <= suspects["thunk_chain"]["count"]
    assert name == "stripped" or "Metrics.hs" in suspects["thunk_chain"]["text"]
