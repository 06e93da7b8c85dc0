"""The programs of tests/workloads/owners, and what ghcprof and the runtime each say of their culprits."""
import http.client
import json
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import compilers
from .product import GHCPROF, ghcprof

FOLDER = compilers.WORKLOADS / "owners"
EXTENSIONS = ["-XImportQualifiedPost", "-XDeriveGeneric", "-XFlexibleContexts"]
SERVER_REQUESTS = 700


@dataclass(frozen=True)
class Program:
    name: str
    culprit: str
    libraries: tuple = ()
    flags: tuple = ()

    def __str__(self):
        return self.name

    def build(self, ghc, *flags):
        """As Cabal would by default, with the flag that gives names."""
        def make(folder):
            if self.libraries:
                ghc.install(*(f"libghc-{library}-dev" for library in self.libraries))
            shutil.copytree(FOLDER / self.name, folder, dirs_exist_ok=True)
            ghc.run("ghc", "-v0", "-O", "-rtsopts", ghc.name_flags[-1], *EXTENSIONS, *self.flags, *flags,
                    "Main.hs", "-o", "program", cwd=folder)
            # Its modules are in their folders, and the copies that make the cache's key would only confuse.
            for source in sources:
                if source.parent != FOLDER / self.name:
                    (folder / source.name).unlink()
        sources = sorted((FOLDER / self.name).rglob("*.hs"))
        return compilers.cached(("owners", ghc.series, self.flags, flags), sources, make) / "program"

    def mutator_seconds(self, command):
        """Runs it to its end, and gives the runtime's own figure for its CPU time outside the collector."""
        with subprocess.Popen([*map(str, command), "+RTS", "-sstatistics"], stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True) as process:
            if self.name == "server":
                connection = http.client.HTTPConnection("127.0.0.1", int(process.stdout.readline()))
                for path in ["/top/1"] * SERVER_REQUESTS + ["/stop"]:
                    connection.request("GET", path)
                    connection.getresponse().read()
            process.communicate()
        assert process.returncode == 0
        return float(re.search(r"MUT +time +([\d.]+)s", Path("statistics").read_text())[1])

    def record(self, ghc, *flags):
        return self.mutator_seconds([GHCPROF, "record", "-o", "r.data", *flags, "--",
                                     *ghc.command(self.build(ghc))])

    def measure(self, ghc):
        """Its owners, and the share of its time outside the collector that removing the culprit saves."""
        whole = self.record(ghc)
        return owners_of("r.data"), 1 - self.mutator_seconds(ghc.command(self.build(ghc, "-DFIXED"))) / whole


def owners_of(recording, *flags):
    """Each owner's share outside the collector, and the part of that which is inferred; heaviest first."""
    found = json.loads(ghcprof("report", recording, "--process", "program", "--by", "owner", "-f", "json",
                               *flags).stdout)
    rows = [row for row in found["functions"] if row["name"] != "[gc]"]
    whole = sum(row["self"] for row in rows)
    return {row["name"]: (row["self"] / whole, row["inferred"] / whole) for row in rows}


LAZY_NUB = Program("lazy-nub", "Shop.Catalog.facetsOf", ("aeson",),
                   ("-XOverloadedStrings", "-XDeriveAnyClass", "-XDerivingStrategies"))
INTERPRETER = Program("interpreter", "Interp")

# The rule for owners was worked out on the first six. The others were written once it was fixed.
PLANTED = [
    Program("logins", "Main.uniqueVisitors"),
    Program("index", "Main.buildIndex"),
    Program("invoice", "Main.escape"),
    Program("settings", "Main.keyword", ("megaparsec",)),
    Program("bank", "Main.isSuspicious"),
    Program("orders", "Main.taxRate", ("aeson",)),
    Program("export", "Csv.money"),
    Program("stream", "Stages.dropRepeats", ("conduit",)),
    Program("server", "Api.leaderboard", ("warp",), ("-threaded",)),
    Program("access", "AccessLog.duration", ("attoparsec",)),
    Program("forecast", "Series.smooth"),
    Program("graph", "Friends.suggestions"),
]
