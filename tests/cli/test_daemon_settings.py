"""Settings that the daemon refuses, before it needs any privilege."""
from pathlib import Path

import pytest

from support.product import ROOT, ghcprof


def check(*flags, status):
    return ghcprof("daemon", "--dir", "store", "--check", *flags, status=status).stderr


@pytest.mark.parametrize("text, reason", [
    ("keep = 7", "keep (7"),
    ("keep = 30m\nrotate = 1h", "shorter than rotate"),
    ("\n# comment\nfrequency = often\n", "ghcprof.conf:3: frequency takes"),
    ("name = a\r\nname\r\nfrequency = often\r\n", "ghcprof.conf:2: a line is 'setting = value'"),
    ("colour = red", "no setting 'colour'"),
    ("name = # none", "name needs a value"),
    ('label = q="a # b', "not closed"),
    ("label = host=a", "sets the label host itself"),
    ("[daemon]\nname = a", "no sections"),
    ("name = " + "a" * 9000, "ghcprof.conf:1: the line is longer"),
    ("listen = 0.0.0.0:9464", "--token-file"),
    ("push = https://me:sesame@example.org", "use push-credentials"),
    ("push-tenant = a", "add --push"),
], ids=lambda text: text[:20])
def test_a_wrong_setting_is_named(text, reason):
    Path("ghcprof.conf").write_bytes(text.encode())
    assert reason in check("--config", "ghcprof.conf", status=2)


def test_keep_is_compared_with_the_rotate_that_wins():
    Path("ghcprof.conf").write_text("keep = 7\n")
    check("--config", "ghcprof.conf", "--rotate", 7, status=0)


def test_the_packaged_file_with_all_its_examples():
    lines = (ROOT / "packaging/ghcprof.conf").read_text().splitlines()
    settings = [line.removeprefix("# ") for line in lines if " = " in line]
    assert len(settings) > 5
    Path("ghcprof.conf").write_text("\n".join(settings))
    check("--config", "ghcprof.conf", status=0)
