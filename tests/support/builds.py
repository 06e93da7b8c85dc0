"""Builds whose costs are known: from ghc's own -ddump-timings, or because one declaration was made slow."""
import json
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from . import compilers
from .product import ROOT, Stacks, ghcprof, run

UNKNOWN = "[unknown]"
REAL_PACKAGES = ("haskell-split", "haskell-polyparse")


def by(path, key, *flags):
    """The samples of each value of a key."""
    counts = Counter()
    for stack, count in Stacks.of(path, "--by", key, *flags).items():
        counts[stack[-1]] += count
    return counts


def shares(counts):
    return Counter({name: count / counts.total() for name, count in counts.items()})


def in_order(path, key):
    """For each run of ghc, the value of a key in each of its samples."""
    file = json.loads(ghcprof("report", path, "-f", "speedscope", "--by", key, "--split", "pid",
                              "--process", "ghc*").stdout)
    names = [frame["name"] for frame in file["shared"]["frames"]]
    # A process that execs has two timelines of one name.
    return {(each["name"], sum(each["weights"])):
            [(names[stack[-1]], weight) for stack, weight in zip(each["samples"], each["weights"])]
            for each in file["profiles"]}


def known_after_start(path):
    """The shares of ghc's time that have a module and a phase, from each run's first sample of a module on."""
    starts = {}
    for name, samples in in_order(path, "compiled-module").items():
        first = next((i for i, (module, _) in enumerate(samples) if module != UNKNOWN), None)
        if first is not None:
            starts[name] = sum(weight for _, weight in samples[:first])

    def known(key):
        counts = Counter()
        for name, samples in in_order(path, key).items():
            elapsed = 0
            for value, weight in samples if name in starts else []:
                counts[value == UNKNOWN] += max(0, min(weight, elapsed + weight - starts[name]))
                elapsed += weight
        return counts[False] / counts.total()
    return known("compiled-module"), known("phase")


def timings(folder):
    """Milliseconds by module and by phase, from the files of -ddump-timings -ddump-to-file."""
    modules, phases = Counter(), Counter()
    for path in Path(folder).rglob("*.dump-timings"):
        for phase, module, time in re.findall(r"^([A-Z][^[(]*?)(?:\(.*?\))? \[([A-Z][\w.]*)\]: alloc=\d+ time=([\d.]+)",
                                              path.read_text(), re.M | re.S):
            modules[module] += float(time)
            phases[phase.strip()] += float(time)
    return modules, phases


def errors_against_timings(path, folder, *flags):
    """How far each module's share and each phase's is from ghc's figure, among the phases that ghc times."""
    modules, phases = timings(folder)
    found_modules, found_phases = Counter(), Counter()
    for (_, module, phase), count in Stacks.of(path, "--split", "compiled-module", "--by", "phase", *flags).items():
        if phase in phases:
            found_modules[module.removeprefix("compiled-module:")] += count
            found_phases[phase] += count
    return [{name: round(shares(found)[name] - shares(expected)[name], 4) for name in found | expected}
            for found, expected in ((found_modules, modules), (found_phases, phases))]


def cabal_command(ghc, jobs, *source_packages):
    """Builds packages from Debian's sources in the current folder."""
    for package in source_packages:
        source = compilers.cached(("source", package), [], lambda folder, package=package: run(
            [ROOT / "tests/tools/fetch-source", package], cwd=folder)) / package
        shutil.copytree(source, package)
    Path("cabal.project").write_text(f"packages: {' '.join(source_packages)}\nallow-newer: all\n"
                                     "active-repositories: :none\nshared: False\n"
                                     "program-options\n  ghc-options: -ddump-timings -ddump-to-file\n")
    Path("config").touch()
    return ghc.command("env", f"CABAL_DIR={Path.cwd()}", "cabal", "build", "--offline", f"-j{jobs}", "all")


@dataclass(frozen=True)
class Culprit:
    """One slow declaration, and what it needs before it."""
    name: str
    declaration: str
    text: str
    prelude: str = ""
    flags: tuple = ()
    in_type_checker: bool = True

    def __str__(self):
        return self.name

    def write(self, present=True):
        """Writes Planted.hs with 30 declarations, and gives the line of the slow one."""
        plain = [f"plain{i} :: Int -> Int\nplain{i} x = x * {i} + 1\n" for i in range(29)]
        before = "\n".join(["{-# LANGUAGE DataKinds, TypeFamilies, TypeOperators, UndecidableInstances #-}",
                            "{-# LANGUAGE NoStarIsType, TemplateHaskell #-}",
                            "module Planted where", "import Data.Proxy", "import GHC.TypeLits",
                            self.prelude, *plain[:17], ""])
        Path("Planted.hs").write_text(before + self.text * present + "\n\n" + "\n".join(plain[17:]))
        return before.count("\n") + 1

    def command(self, ghc):
        if "-fplugin" in self.flags:
            ghc.install("libghc-ghc-typelits-natnormalise-dev")
        return ghc.command("ghc", "-v0", "-O", "-fforce-recomp", *self.flags, "Planted.hs")


FAMILY = Culprit("family", "Planted.slow", "slow = natVal (Proxy :: Proxy (Length (Nub (Range 170))))", """
type family Range (n :: Nat) :: [Nat] where
  Range 0 = '[]
  Range n = n ': Range (n - 1)
type family Remove (x :: Nat) (xs :: [Nat]) :: [Nat] where
  Remove x '[] = '[]
  Remove x (x ': ys) = Remove x ys
  Remove x (y ': ys) = y ': Remove x ys
type family Nub (xs :: [Nat]) :: [Nat] where
  Nub '[] = '[]
  Nub (x ': xs) = x ': Nub (Remove x xs)
type family Length (xs :: [Nat]) :: Nat where
  Length '[] = 0
  Length (x ': xs) = 1 + Length xs
""", ("-freduction-depth=0",))
SPLICE = Culprit("splice", "Planted.slow",
                 "slow = $(litE (integerL (foldl' (\\a b -> (a * 31 + b) `mod` 1000003) 0 [1 .. 3000000])))",
                 "import Data.List (foldl')\nimport Language.Haskell.TH")
DERIVED = Culprit("derived", "deriving Read Wide (Planted)", "deriving instance Read Wide",
                  "data Wide = " + " | ".join(f"Wide{i} Int Bool Int Char Int Int" for i in range(40)),
                  ("-XStandaloneDeriving",), in_type_checker=False)
INLINED = Culprit("inlined", "Planted.slow", "slow x = " + "step2 (" * 48 + "x" + ")" * 48, "\n".join(
    ["step0 :: Int -> Int", "step0 x = if x > 7 then x * 3 + length (show x) else x `div` 5", "{-# INLINE step0 #-}",
     *(f"step{i} x = step{i - 1} (step{i - 1} x + {i})\n{{-# INLINE step{i} #-}}" for i in range(1, 3))]),
    in_type_checker=False)
CONSTRAINT = Culprit("constraint", "Planted.slow",
                     "slow = (\\_ x -> x) :: Proxy '[a, b, c, d, e] -> Proxy ((a + b + c + d + e) ^ 8) -> "
                     "Proxy ((e + d + c + b + a) * (e + d + c + b + a) ^ 7)",
                     flags=("-fplugin", "GHC.TypeLits.Normalise"))
CULPRITS = [FAMILY, SPLICE, DERIVED, INLINED, CONSTRAINT]
