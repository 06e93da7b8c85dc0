"""Installing, the package, and building on newer distributions."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import compilers
from support.product import COMMANDS, ROOT, Stacks, ghcprof, run

MAKE = ["env", "-u", "MAKEFLAGS", "make", f"-j{os.cpu_count()}"]


def clone():
    """Of the working tree, through a git URL."""
    git = ["git", "-c", "safe.directory=*", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    run([*git, "init", "-q", "--bare", "origin.git"])
    for step in (["add", "-A"], ["commit", "-qm", "Everything"]):
        run([*git, f"--git-dir={Path.cwd()}/origin.git", f"--work-tree={ROOT}", *step])
    run([*git, "clone", "-q", Path("origin.git").absolute().as_uri(), "clone"])
    return Path("clone").absolute()


def assert_records(*tool):
    shutil.copy(compilers.GHC_9_0.shares("-g"), ".")
    run([*tool, "record", "--", "./shares", "shares", 0.3])
    assert Stacks.of("ghcprof.data").share("Main.callerA") > 0.4 and Path("ghcprof.html").exists()


@pytest.mark.full
def test_make_install_from_a_clone():
    source = clone()
    run([*MAKE, "-C", source, "install", "PREFIX=/opt/x", f"DESTDIR={Path.cwd()}/staged"])
    installed = Path("staged/opt/x").absolute()
    shutil.move(source, "moved")
    assert_records(installed / "bin/ghcprof")
    assert "ExecStart=/opt/x/bin/ghcprof" in (installed / "lib/systemd/system/ghcprof.service").read_text()
    ghcprof("daemon", "--config", installed / "etc/ghcprof.conf", "--dir", "store", "--check")
    for command in COMMANDS:
        page = run(["man", "--warnings", "-l", installed / f"share/man/man1/ghcprof-{command}.1"])
        assert re.search(rf"ghcprof-{command} +- +\w", page.stdout) and "EXAMPLES" in page.stdout
        assert "undefined" not in page.stderr
    run([*MAKE, "-C", "moved", "uninstall", "PREFIX=/opt/x", f"DESTDIR={Path.cwd()}/staged"])
    assert [path.name for path in Path("staged").rglob("*") if path.is_file()] == ["ghcprof.conf"]


@pytest.mark.full
def test_the_package_in_a_clean_root():
    """Built in the bookworm root, so that its libraries are that release's on any machine."""
    source, root = clone(), Path("root").absolute()
    build_in(compilers.GHC_9_0, source, "deb")
    package = next(source.glob("build/*.deb"))
    listing = run(["dpkg-deb", "-c", package]).stdout
    assert all(part in listing
               for part in ("man1/ghcprof-record.1.gz", "completions/ghcprof", "_ghcprof", "ghcprof.service"))
    clean = compilers.CACHE / "roots" / f"clean-{os.getpid()}"
    try:
        run([ROOT / "tests/tools/make-root", "bookworm", clean])
        inside = [ROOT / "tests/tools/in-root", clean]
        run([*inside, "sh", "-c", f"apt-get update -qq && apt-get install -y -qq --no-install-recommends {package}"])
        assert_records(*inside, "ghcprof")
        assert "recording into" in run([
            *inside, "timeout", 2, "ghcprof", "daemon", "--dir", root, "--name", "nothing", "--listen", 0, "--push",
            "http://127.0.0.1:1"
        ], status=124).stderr
    finally:
        run(["rm", "-rf", "--one-file-system", clean, f"{clean}.log"])


def build_in(ghc, source, *goals):
    run(["flock", ghc.root, *ghc.command("sh", "-ec", "packaging/install-packages build; apt-get clean")], cwd=source)
    ghc.run(*MAKE, "WERROR=-Werror", *goals, cwd=source)


@pytest.mark.full
@pytest.mark.parametrize("ghc", compilers.WITH_IPE, ids=lambda ghc: ghc.suite)
def test_it_builds_and_records_with_newer_libraries(ghc):
    source = clone()
    build_in(ghc, source)
    assert_records(*ghc.command(source / "build/ghcprof"))
    assert "imul" in ghc.run(source / "build/ghcprof", "annotate", "mkBox", "--asm").stdout
