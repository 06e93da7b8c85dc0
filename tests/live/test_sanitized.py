"""Runs live tests of every command again, with the build that has the address and undefined-behaviour sanitizers."""
import os
import sys

import pytest

from support.product import ROOT, run

# `GHCPROF=build/sanitize/ghcprof make test-full` runs them all; that takes as long again.
CHOSEN = {
    "test_shares": "9.10-finfo and launch or chain and 9.0",
    "test_whole_stacks": "9.6-threaded or bytecode and 9.0 or request",
    "test_plugin": "9.10-g-as_home_module-api",
    "test_alloc": "9.10-N2-default or probes and 9.6-dense or count and 9.6 or stock and 9.0",
    "test_annotate": "not plugin or 9.6--g",
    "test_dump": "groups and 9.10 or ten_thousand or wall and 9.6-threaded",
    "test_names": "damaged or pandoc",
    "test_debug_data": "test_",
    "test_exports": "pprof or hostile or questions or diff and 9.6",
    "test_top": "keys and 9.6-threaded or closed",
    "test_stat": "interleave or equal and 9.6",
    "test_daemon": "pprof or bounded or reloading",
    "test_push": "500 or bearer",
    "test_safety": "fake or truncated",
}


@pytest.mark.full
@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.alone if name == "test_dump" else ())
                                  for name in CHOSEN])
def test_under_the_sanitizers(name):
    choosing = [sys.executable, "-m", "pytest", ROOT / f"tests/live/{name}.py", "--basetemp", "inner", "-k"]
    # A choice that a renamed test has left empty would otherwise pass unseen beside the others.
    for choice in CHOSEN[name].split(" or "):
        run([*choosing, choice, "--collect-only"])
    result = run([*choosing, CHOSEN[name]], status=None, timeout=1800,
                 env={**os.environ, "GHCPROF": str(ROOT / "build/sanitize/ghcprof")})
    assert result.returncode == 0, result.stdout[-6000:]
