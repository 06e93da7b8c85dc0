"""--help, the manual and the completions agree on the commands and their options."""
import re

import pytest

from support.product import COMMANDS, GHCPROF, ROOT, ghcprof, run


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_the_manual_have_examples_and_every_option(command):
    text, page = ghcprof(command, "--help").stdout, (ROOT / f"docs/commands/{command}.md").read_text()
    assert re.search(rf"Examples:\n +(sudo )?ghcprof {command}", text)
    options = set(re.findall(r"^ +(?:-., )?(--[a-z-]+)", text, re.M))
    assert "--help" in options
    options -= {"--help", "--usage"}
    # The options that choose samples and shape stacks are described once, for report.
    shared = (ROOT / "docs/commands/report.md").read_text() if "(report.md" in page else ""
    assert {option for option in options if not re.search(option + r"(?![\w-])", page + shared)} == set()


def test_the_version_and_a_mistyped_command():
    assert re.fullmatch(r"ghcprof \d+\.\d+\.\d+\n", ghcprof("--version").stdout)
    for typed, meant in (("recrod", "record"), ("anotate", "annotate"), ("sym", "symbols"), ("stats", "stat")):
        assert f"did you mean '{meant}'" in ghcprof(typed, status=2).stderr
    assert "--help" in ghcprof("frobnicate", status=2).stderr


@pytest.mark.parametrize("words, expected", [(["re"], "record report"), (["record", "--alloc-e"], "--alloc-every"),
                                             (["report", "--by", "pa"], "package")])
def test_completions(words, expected):
    script = f""". {ROOT}/packaging/completions/ghcprof.bash; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _ghcprof "$1"; echo "${{COMPREPLY[*]}}" """
    assert run(["bash", "-c", script, "bash", GHCPROF, *words]).stdout.strip() == expected
    script = f"""words=("$@"); CURRENT=$#; PREFIX=$words[-1]
        compadd() {{ print -- ${{(M)@:#$PREFIX*}} }}; _describe() {{ compadd ${{${{(P)2}}%%:*}} }}
        f() {{ . {ROOT}/packaging/completions/_ghcprof }}; f"""
    assert run(["zsh", "-fc", script, "zsh", GHCPROF, *words]).stdout.strip() == expected
