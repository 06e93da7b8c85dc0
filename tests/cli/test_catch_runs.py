"""Runs of exception handlers are folded in views, and can still be seen and chosen."""
import pytest

from support.built_recording import Samples, build
from support.product import Stacks, ghcprof

BRACKET, MASK = "base/Control.Exception.Base.bracket", "exceptions/Control.Monad.Catch.mask"
SERVE, REPLY = "warp/Warp.serve", "main/Main.reply"
REQUEST = f"[catch];{BRACKET};[catch];{MASK};[catch];{SERVE};[catch];{SERVE};{BRACKET};[catch];{SERVE};{REPLY}"


def shown(stack, *flags):
    (line, ) = Stacks.parse(ghcprof("report", build("r.data", Samples(stack, 5)), "-f", "folded", *flags).stdout)
    return ";".join(line[1:])


@pytest.mark.parametrize("stack, folded", [
    (REQUEST, "[catch];Warp.serve;Main.reply"),
    (f"{SERVE};{BRACKET};[catch];{MASK};{REPLY}", "Warp.serve;[catch];Main.reply"),
    (f"{SERVE};{BRACKET};{MASK};{REPLY}", "Warp.serve;Control.Exception.Base.bracket;Main.reply"),
    (f"[catch];{BRACKET};[catch];{BRACKET}", "[catch];Control.Exception.Base.bracket"),
    (f"{SERVE};[catch];{BRACKET};[catch]", "Warp.serve;[catch]"),
    ("[catch];main/Main.bracket;[catch];base/GHC.IO.evaluate;f", "[catch];Main.bracket;[catch];GHC.IO.evaluate;f"),
], ids=["request", "with a handler", "without one", "leaf", "marker as leaf", "other functions"])
def test_a_run_is_one_frame(stack, folded):
    assert shown(stack) == folded


def test_raw_keeps_every_frame():
    assert shown(REQUEST, "--raw").split(";") == [frame.rpartition("/")[2] for frame in REQUEST.split(";")]


def test_a_folded_frame_can_be_chosen():
    assert shown(REQUEST, "--focus", "mask") == "Control.Monad.Catch.mask;[catch];Warp.serve;Main.reply"
    assert shown(REQUEST, "--callers", "mask").startswith("[catch]")
    assert "Control.Monad.Catch.mask" in ghcprof("report", "r.data", "-f", "folded", "--callers", "mask").stdout
