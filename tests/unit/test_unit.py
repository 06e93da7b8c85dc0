"""Runs each cmocka program, which `make SANITIZE=1 unit-tests` builds from tests/unit/*_test.c."""
import subprocess

import pytest

from support.product import ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*_test.c")))
def test_unit(name):
    result = subprocess.run([ROOT / "build/sanitize/tests/unit" / name], cwd=ROOT, capture_output=True, text=True,
                            errors="replace", timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
