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
  build-depends: base, containers, pretty, {name}
  default-language: Haskell2010
  ghc-options: -O0 -rtsopts -optl-Wl,-Map=link.map
"""


@dataclass(frozen=True)
class Library:
    name: str
    source_package: str
    needs: tuple
    driver: str
    rounds: int  # about five seconds

    def __str__(self):
        return self.name

    @property
    def source(self):
        return compilers.cached(("source", self.source_package), [], lambda folder: run(
            [ROOT / "tests/tools/fetch-source", self.source_package], cwd=folder)) / self.source_package

    def build(self, ghc, flags, dynamic=False):
        """A folder with `driver`, its link.map and, if dynamic, library.so."""
        def make(folder):
            run(["flock", ghc.root, ROOT / "tests/tools/make-root", ghc.suite, ghc.root, *self.needs])
            shutil.copytree(self.source, folder / "library")
            (folder / "driver.cabal").write_text(CABAL_FILE.format(main=self.driver, name=self.name))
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
