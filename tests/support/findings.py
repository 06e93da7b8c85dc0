"""The programs of tests/workloads/findings: those with a fault, each with the advice followed, and healthy ones."""
from dataclasses import dataclass, field, replace

from . import compilers
from .owners import EXTENSIONS
from .recording import launch

TWO_CORES = "+RTS -N2"
INTERPRETER = ("../owners/interpreter/Main.hs", "../owners/interpreter/Interp.hs")


@dataclass(frozen=True)
class Run:
    """One of the programs, built as Cabal would by default, with its arguments."""
    sources: tuple
    arguments: str = ""
    flags: tuple = ()
    interpreter: str = ""  # runghc or ghci
    inlinable: tuple = ()  # functions of the last source that get the pragma

    def __str__(self):
        return "-".join([self.sources[-1].rpartition("/")[2][:-3].lower(),
                         *self.arguments.partition("+RTS")[0].split()])

    def command(self, ghc):
        paths = [compilers.WORKLOADS / "findings" / source for source in self.sources]
        flags = [ghc.name_flags[-1] if flag == "NAMES" else flag for flag in self.flags]
        if self.interpreter == "runghc":
            return ghc.command("runghc", *(f"--ghc-arg={flag}" for flag in flags), *paths, self.arguments)
        if self.interpreter == "ghci":
            return ghc.command("ghci", "-v0", *flags, *paths, "-e", f":main {self.arguments}")

        def build(folder):
            if self.sources == ("Par.hs",):
                ghc.install("libghc-async-dev", "libghc-parallel-dev")
            with open(folder / paths[-1].name, "a") as source:
                source.writelines(f"{{-# INLINABLE {name} #-}}\n" for name in self.inlinable)
            ghc.run("ghc", "-v0", "-O", "-threaded", "-rtsopts", *EXTENSIONS, *flags, paths[0].name, "-o", "program",
                    cwd=folder)
        folder = compilers.cached(("findings", ghc.series, flags, *self.inlinable), paths, build)
        return ghc.command(folder / "program", *self.arguments.split())

    def record(self, ghc, events="cpu"):
        return launch(self.command(ghc), "-e", events)

    def with_arguments(self, arguments):
        return replace(self, arguments=arguments)

    def with_flags(self, *flags):
        return replace(self, flags=self.flags + flags)


def program(source, arguments="", flags=("NAMES",)):
    return Run((source,) if isinstance(source, str) else source, arguments, flags)


@dataclass(frozen=True)
class Fault:
    kind: str
    run: Run
    mended: Run = field(repr=False)
    words: str  # a pattern for its text and advice
    events: str = "cpu"

    def __str__(self):
        return f"{self.kind}-{self.run}"


def unspecialised(sources, overloaded, words):
    return Fault("unspecialised", program(sources), replace(program(sources), inlinable=overloaded), words)


def gc_bound(source):
    return Fault("gc_bound", program(source), program(source, "+RTS -A64m"), "-A64m")


def with_a_fixed_mode(kind, source, arguments, words, events="cpu", rts=TWO_CORES):
    return Fault(kind, program(source, f"{arguments} {rts}"), program(source, f"{arguments} fixed {rts}"),
                 words, events)


def interpreted(source, argument, interpreter):
    run = Run((source,), argument, interpreter=interpreter)
    # GHC 9.0 would take another program's Main.o for this one's.
    compiled = run.with_flags("-fobject-code", "-O", "NAMES", "-outputdir=.", "-fforce-recomp")
    return Fault("interpreted", run, compiled, "-fobject-code -O")


NONCES = program("Nonces.hs", TWO_CORES)

FAULTS = [
    unspecialised(INTERPRETER, ("eval", "binop", "exec"), r"Interp\.(binop|eval).* methods of (Monad|Applicative)"),
    unspecialised(("Orbit.hs", "Integrate.hs"), ("pull", "step", "simulate"),
                  r"Integrate\.pull.* methods of (Num|Fractional|Floating)"),
    gc_bound("Trees.hs"),
    gc_bound("Interest.hs"),
    with_a_fixed_mode("slow_sync", "Sensor.hs", "", r"unsafe foreign call, mostly in Main\.\w+\. .* safe", "cpu,pause"),
    Fault("slow_sync", NONCES, NONCES.with_flags("-fno-omit-yields"),
          r"does not allocate, mostly in Main\.(search|miner).*-fno-omit-yields", "cpu,pause"),
    with_a_fixed_mode("idle_capabilities", "Par.hs", "whnf", r"one thread .* Main\.collatz.* rdeepseq"),
    with_a_fixed_mode("idle_capabilities", "Par.hs", "lazy", r"one thread .* Main\.collatz.* evaluate"),
    with_a_fixed_mode("idle_capabilities", "Fractal.hs", "", r"one thread .* force"),
    with_a_fixed_mode("contention", "Par.hs", "lock", r"a lock .* holds it is mostly in Main\.collatz", "cpu,wall"),
    with_a_fixed_mode("contention", "Par.hs", "stm", r"transactions .* Main\.collatz", "cpu,wall"),
    with_a_fixed_mode("contention", "Prices.hs", "", r"a lock .* holds it is mostly in Main\.(priceOf|askServer)",
                      "cpu,wall"),
    with_a_fixed_mode("contention", "Ledger.hs", "100", "transactions", "cpu,wall"),
    with_a_fixed_mode("growing_heap", "Counters.hs", "7", "ghcprof heap", rts=""),
    with_a_fixed_mode("growing_heap", "Sessions.hs", "7", "ghcprof heap", rts=""),
    interpreted("Queens.hs", "11", "runghc"),
    interpreted("Amicable.hs", "3000", "ghci"),
]

HEALTHY = [
    *(program("Healthy.hs", name) for name in ("closures", "parser", "shapes", "table")),
    *(program("Healthy.hs", f"{name} {TWO_CORES}") for name in ("pool", "queue", "accounts", "tally", "quiet")),
    program("Par.hs", f"good {TWO_CORES}"),
    program("Survey.hs", "7"),
    program("Queens.hs", "12"),
    program("Amicable.hs", "20000"),
]
