"""`annotate` finds a source where DWARF says that it was compiled."""
import shutil
from pathlib import Path

from support import compilers
from support.product import ghcprof
from support.recording import launch

GHC = compilers.GHC_9_0
PROGRAM = """main :: IO ()
main = print (total 200000000 0)

total :: Int -> Int -> Int
total 0 done = done
total left done = total (left - 1) (done + left `rem` 7) -- the hot line
{-# NOINLINE total #-}
"""


def test_a_program_that_was_moved_away_from_its_project(monkeypatch):
    project, elsewhere = Path("project").absolute(), Path("elsewhere").absolute()
    (project / "app").mkdir(parents=True)
    elsewhere.mkdir()
    (project / "app/Main.hs").write_text(PROGRAM)
    GHC.run("ghc", "-v0", "-O", "-g", "app/Main.hs", "-o", elsewhere / "program", cwd=project)
    monkeypatch.chdir(elsewhere)
    recording = launch(["./program"])
    assert "-- the hot line" in ghcprof("annotate", "Main.total", "-i", recording.path).stdout

    moved = shutil.move(project, project.with_name("moved"))
    assert "-- the hot line" not in ghcprof("annotate", "Main.total", "-i", recording.path).stdout
    assert "-- the hot line" in ghcprof("annotate", "Main.total", "-i", recording.path, "--prefix-map",
                                        f"{project}={moved}").stdout
