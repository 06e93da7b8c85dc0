"""The page that `record` writes has the target's arguments only when asked."""
import pytest

from support.page_payload import page_payload
from support.product import ghcprof

BUSY = ["sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done", "sh", "--db-password=hunter2"]


@pytest.mark.parametrize("flags, shown", [([], False), (["--show-arguments"], True)])
def test_the_default_page(flags, shown):
    ghcprof("record", *flags, "--", *BUSY)
    assert b'"sh (' in page_payload("ghcprof.html") and (b"hunter2" in page_payload("ghcprof.html")) == shown
