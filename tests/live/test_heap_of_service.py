"""A service with two leaks, while it answers requests."""
import pytest

from support import service
from support.heaps import snapshot

REQUESTS = 15_000


@pytest.mark.full
@pytest.mark.parametrize("name", ["shop", "stripped"])
def test_both_leaks_are_found_under_load(ghc, name):
    with service.loaded(ghc.command(service.build(ghc) / name), ["/product/42"], REQUESTS) as process:
        suspects = {each["kind"]: each for each in snapshot("-p", process.pid)["suspects"]}
    answers = process.answers
    assert set(answers) == {200}
    assert set(suspects) == {"slices", "thunk_chain"}
    assert "Data.IntMap.Internal.Tip" in suspects["slices"]["path"]
    assert REQUESTS / 4 <= suspects["slices"]["count"] <= len(answers) / 4 + 1
    assert REQUESTS - 1 <= suspects["thunk_chain"]["count"]
    assert ":: a" not in suspects["thunk_chain"]["text"]
    assert name == "stripped" or "Metrics.hs" in suspects["thunk_chain"]["text"]
