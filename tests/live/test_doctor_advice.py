"""`doctor` starts with the user's own code, and knows when its advice was followed."""
import re

import pytest

from support.product import ghcprof


def report(ghc, *flags, strip=False):
    ghc.install("libghc-aeson-dev", "libghc-attoparsec-dev")
    text = ghcprof("doctor", ghc.program(["Mixed.hs"], *flags, strip=strip)).stdout
    assert re.search(r"PACKAGE .*\n +main ", text), text
    assert re.search(r"No source names or lines in: .*aeson", text)
    return text


@pytest.mark.one_case
def test_the_settings_are_given_until_they_are_used(ghc):
    before = report(ghc, strip=True)
    assert "in your own code: main." in before and "cabal.project" in before and ghc.name_flags[-1] in before
    after = report(ghc, ghc.name_flags[-1])
    assert "Your own code has source names" in after and "rebuild" not in after and "cabal.project" not in after
