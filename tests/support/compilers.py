"""The three test compilers, each in its own Debian root, and a cache of what they built."""
import fcntl
import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .product import ROOT, run

CACHE = Path(os.environ.get("GHCPROF_CACHE", "/var/cache/ghcprof-tests"))
WORKLOADS = ROOT / "tests/workloads"
PANDOC_BY_GHC = {ghc: CACHE / f"programs/pandoc-{version}/bin/pandoc" for ghc, version in
                 re.findall(r"^(\d\S+) +(\S+)", (ROOT / "tests/tools/pandoc-builds").read_text(), re.M)}
PANDOC = PANDOC_BY_GHC["9.10.3"] if PANDOC_BY_GHC["9.10.3"].exists() else Path("/usr/bin/pandoc")
SHELLCHECK = Path("/usr/bin/shellcheck")


def cached(key, sources, build):
    """A folder that `build(folder)` filled, once for each key and content of `sources`, which are copied there."""
    digest = hashlib.sha256(repr(key).encode() + b"".join(Path(source).read_bytes() for source in sources))
    folder = CACHE / "work" / digest.hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".built").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            for source in sources:
                shutil.copy(source, folder)
            build(folder)
            (folder / ".built").touch()
    return folder


@dataclass(frozen=True)
class Compiler:
    series: str
    suite: str
    has_ipe: bool

    def __str__(self):
        return self.series

    @property
    def root(self):
        return CACHE / "roots" / self.suite

    @property
    def name_flags(self):
        """The flags that each, alone, name a program's own code."""
        return ["-g", "-finfo-table-map"] if self.has_ipe else ["-g"]

    def command(self, *command):
        """The command line that execs `command` in this compiler's root. What it built must run there too."""
        return [str(part) for part in (ROOT / "tests/tools/in-root", self.series, *command)]

    def run(self, *command, **options):
        return run(self.command(*command), **options)

    def install(self, *packages):
        run(["flock", self.root, ROOT / "tests/tools/make-root", self.suite, self.root, *packages])

    def program(self, sources, *flags, strip=False):
        """An -O2 executable from files in tests/workloads, named after the first, with its sources beside it."""
        name = Path(sources[0]).stem.lower()

        def build(folder):
            self.run("ghc", "-v0", "-O2", "-optc-O2", "-rtsopts", "-with-rtsopts=-T", *flags,
                     *(Path(source).name for source in sources), "-o", name, cwd=folder)
            if strip:
                self.run("strip", name, cwd=folder)
        return cached((self.series, flags, strip), [WORKLOADS / source for source in sources], build) / name

    def shares(self, *flags, strip=False):
        return self.program(["Shares.hs", "burn.c"], *flags, strip=strip)

    def plugin(self, *flags):
        """The folder of SlowPlugin, built as a package."""
        sources = [WORKLOADS / name for name in ("SlowPlugin.hs", "truth.c", "build-plugin.sh")]
        return cached((self.series, flags), sources,
                      lambda folder: self.run(folder / "build-plugin.sh", folder / "plugin", *flags)) / "plugin"

    def plugin_command(self, mode, *flags, bindings=200):
        """Stock ghc compiling with the plugin. It writes into the current folder."""
        shutil.copytree(self.plugin(*flags) / "db", "db", dirs_exist_ok=True)
        return self.command(WORKLOADS / "run-plugin.sh", Path.cwd(), mode, bindings)


GHC_9_0 = Compiler("9.0", "bookworm", has_ipe=False)
GHC_9_6 = Compiler("9.6", "trixie", has_ipe=True)
GHC_9_10 = Compiler("9.10", "forky", has_ipe=True)
ALL = [GHC_9_0, GHC_9_6, GHC_9_10]
WITH_IPE = [GHC_9_6, GHC_9_10]


def pandoc_command(sections=1000, pandoc=PANDOC, output="big.html"):
    Path("big.md").write_text(run([WORKLOADS / "gen-inputs.sh", "markdown", sections]).stdout)
    return [pandoc, Path("big.md").absolute(), "-o", output]


def shellcheck_command(functions=150):
    """Exits with 1, as it finds faults."""
    Path("big.sh").write_text(run([WORKLOADS / "gen-inputs.sh", "shell", functions]).stdout)
    return [SHELLCHECK, "-f", "gcc", "big.sh"]
