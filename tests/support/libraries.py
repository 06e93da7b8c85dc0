"""Real libraries, from Debian's sources, each built with a program that exercises it."""
import shutil
from dataclasses import dataclass

from . import compilers
from .product import ROOT, run

CABAL_FILE = """cabal-version: 2.2
name: driver
version: 0
executable driver
  main-is: {main}
  build-depends: base, containers, pretty, {packages}
  default-language: Haskell2010
  ghc-options: -O0 -rtsopts -optl-Wl,-Map=link.map {flags}
"""


@dataclass(frozen=True)
class Library:
    name: str
    source_package: str
    needs: tuple
    driver: str
    rounds: int  # about five seconds
    driver_packages: tuple = ()
    driver_flags: str = ""
    follows_suite: bool = False  # each version builds only with its own suite's versions of its dependencies

    def __str__(self):
        return self.name

    def source(self, ghc):
        suite = ("--for", ghc.series) if self.follows_suite else ()
        return compilers.cached(("source", self.source_package, *suite), [], lambda folder: run(
            [ROOT / "tests/tools/fetch-source", *suite, self.source_package], cwd=folder)) / self.source_package

    def build(self, ghc, flags, dynamic=False):
        """A folder with `driver`, its link.map and, if dynamic, library.so."""
        def make(folder):
            ghc.install(*self.needs)
            shutil.copytree(self.source(ghc), folder / "library")
            (folder / "driver.cabal").write_text(CABAL_FILE.format(
                main=self.driver, packages=", ".join((self.name, *self.driver_packages)), flags=self.driver_flags))
            (folder / "cabal.project").write_text(
                f"packages: . library\nallow-newer: all\nactive-repositories: :none\nexecutable-dynamic: {dynamic}\n"
                f"library-vanilla: {not dynamic}\nshared: {dynamic}\nlibrary-stripping: False\n"
                f"program-options\n  ghc-options: {flags}\n")
            (folder / "config").touch()
            ghc.run("env", f"CABAL_DIR={folder}", "cabal", "build", "--offline", "exe:driver", cwd=folder, timeout=1800)
            shutil.copy(next(folder.glob("dist-newstyle/**/x/driver/build/driver/driver")), folder)
            for library in folder.glob(f"dist-newstyle/**/libHS{self.name}-*.so"):
                (folder / "library.so").symlink_to(library)

        return compilers.cached((self.name, ghc.series, flags, dynamic),
                                [compilers.WORKLOADS / "libraries" / self.driver], make)


HAXML = Library("HaXml", "haxml", ("libghc-polyparse-dev", "libghc-random-dev"), "Xml.hs", 400)
HXT = Library("hxt", "haskell-hxt",
              ("libghc-hxt-regex-xmlschema-dev", "libghc-hxt-unicode-dev", "libghc-network-uri-dev"), "Arrows.hs", 500)
WARP = Library("warp", "haskell-warp", ("libghc-warp-dev",), "Serve.hs", 3000,
               ("bytestring", "http-types", "network", "wai"), "-threaded", follows_suite=True)
JSON = Library("json", "haskell-json", ("libghc-syb-dev",), "Documents.hs", 400)
FINGERTREE = Library("fingertree", "haskell-fingertree", (), "Queues.hs", 50)
