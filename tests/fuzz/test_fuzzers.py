"""Each fuzzer, briefly and from a fixed seed. `make fuzz` runs them for long."""
import pytest

from support.product import ROOT, run


@pytest.mark.parametrize("name", sorted(path.name[:-len("_fuzz.c")] for path in (ROOT / "tests/fuzz").glob("*_fuzz.c")))
def test_fuzzer(name, tmp_path):
    seeds = ROOT / "tests/fuzz/seeds" / name
    result = run(
        [ROOT / f"build/fuzz/tests/fuzz/{name}_fuzz", "-seed=1", "-runs=10000", "-timeout=60", tmp_path, seeds])
    assert "Done 10000 runs" in result.stderr
