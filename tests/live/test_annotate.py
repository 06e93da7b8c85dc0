"""`annotate`: hot lines and instructions."""
import os
import pty
import re
import shutil
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, ghcprof, run
from support.recording import launch

SOURCE = (compilers.WORKLOADS / "SlowPlugin.hs").read_text().splitlines()
GHC = compilers.GHC_9_0


def hottest(text):
    """The file and the lines of the first of the hottest lines, and the rest of it."""
    match = re.search(r"Hottest lines\n[ \d.%]+ (\S+):(\d+)(?:-(\d+))?  (.*)", text)
    return match[1], range(int(match[2]), int(match[3] or match[2]) + 1), match[4]


@pytest.mark.each_value
@pytest.mark.parametrize("compiler, flag", [(ghc, flag) for ghc in compilers.ALL for flag in ghc.name_flags], ids=str)
def test_the_inner_loop_of_the_plugin_comes_first(compiler, flag):
    recording = launch(compiler.plugin_command("own", flag))
    file, lines, text = hottest(ghcprof("annotate", "editDistance", "-i", recording.path).stdout)
    assert file == "SlowPlugin.hs" and text == SOURCE[lines[0] - 1].strip()
    assert len(lines) <= 3 and any("min" in SOURCE[line - 1] for line in lines), text

    listing = ghcprof("annotate", "editDistance", "-i", recording.path, "--asm").stdout
    instructions = re.findall(r"^[ \d.%]{16} *[0-9a-f]+  (?!\(info)(\S+)(.*)", listing, re.M)
    assert "(info table: RET_SMALL)" in listing and re.search(r"heap check: \d+ bytes", listing)
    assert all(re.search(rf"\b{register}\b", listing) for register in ("Sp", "Hp", "R1", "SpLim"))
    # Tables are mostly zeros, which decode as additions of bytes.
    assert len(instructions) > 100 and not [rest for _, rest in instructions if re.search(r"\], al\b", rest)]
    assert all(re.match("mov|lea|add|sub|cmp|test|j|and|or|xor|inc|dec|set|cmov|sh|sar|call", name)
               for name, _ in instructions), {name for name, _ in instructions}
    shares = [float(share) for line in listing.splitlines()[2:] for share in re.findall(r"([\d.]+)%", line[:16])]
    assert sum(shares) == pytest.approx(100, abs=0.05 * len(shares))


@pytest.fixture
def recording():
    """Of a program that was built here, so that its source and binary can be changed."""
    for name in ("Shares.hs", "burn.c"):
        shutil.copy(compilers.WORKLOADS / name, ".")
    shutil.copy(GHC.shares("-g"), ".")
    launch(["sh", "-c", "./shares ffi 0.2; ./shares alloc 1"], "-e", "cpu,alloc", "--alloc-every",
           "256k").path.rename("ghcprof.data")
    return ("--prefix-map", f"{GHC.shares('-g').parent}={Path.cwd()}")


def test_bytes_and_c_functions(recording):
    assert "M.insert" in hottest(ghcprof("annotate", "insertMany", "-e", "alloc").stdout)[2]
    listing = ghcprof("annotate", "c_burn", "--asm").stdout
    assert "imul" in listing and " Sp" not in listing


def test_parts_of_names(recording):
    assert ghcprof("annotate", "insertman").stdout.startswith("Main.insertMany: ")
    candidates = ghcprof("annotate", "Main.via", status=1).stderr
    assert all(name in candidates for name in ("Main.viaSafe", "Main.viaUnsafe", "Main.viaHaskell"))
    assert "no sampled function" in ghcprof("annotate", "nowhere", status=1).stderr


@pytest.mark.parametrize("change", [lambda text: text.replace("\n", "\r\n").encode(),
                                    lambda text: ("\ufeff" + text).encode(),
                                    lambda text: text.replace("Never allocates", "N\xe9ver").encode("latin-1")],
                         ids=["CRLF", "BOM", "Latin-1"])
def test_a_moved_source_as_people_save_it(recording, change):
    plain = ghcprof("annotate", "spinLoop").stdout
    Path("Shares.hs").write_bytes(change(Path("Shares.hs").read_text()))
    for flags in (recording, ("--source-dir", ".")):
        result = ghcprof("annotate", "spinLoop", *flags)
        assert result.stdout.replace("N\xe9ver", "Never allocates") == plain and "is newer than" in result.stderr


def test_a_changed_binary_is_refused(recording):
    os.rename("shares", "old")
    shutil.copy(GHC.shares("-g", "-threaded"), ".")
    assert "not the file that was recorded" in ghcprof("annotate", "spinLoop", "--asm", status=1).stderr
    assert "imul" in ghcprof("annotate", "spinLoop", "--asm", "--binary", "old").stdout


def test_a_terminal_gets_colour_and_the_pager(recording):
    leader, follower = pty.openpty()
    environment = {**os.environ, "PAGER": "cat >paged"}
    environment.pop("NO_COLOR", None)
    run(["sh", "-c", f'"$0" annotate spinLoop >{os.ttyname(follower)}', GHCPROF], env=environment)
    os.close(leader)
    os.close(follower)
    assert "\033[1;31m" in Path("paged").read_text() and "\033" not in ghcprof("annotate", "spinLoop").stdout
