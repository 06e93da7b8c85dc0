"""Running ghcprof, and reading what it and the workloads print."""
import json
import os
import re
import resource
import subprocess
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GHCPROF = ROOT / os.environ.get("GHCPROF", "build/ghcprof")
SANITIZED = GHCPROF.parent.name == "sanitize"
COMMANDS = re.findall(r"^COMMAND\((\w+),", (ROOT / "userspace/commands/list.h").read_text(), re.M)

# Under `sudo make test` ghcprof would act as the invoking user, who may not write to the tests' folders.
for variable in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
    os.environ.pop(variable, None)


def assert_no_symbolizer_report(stderr):
    """The symbolizer has an empty environment, so its sanitizers write here. A truncated file may end it by SIGBUS."""
    assert not re.search(r"ERROR: AddressSanitizer: (?!BUS)|: runtime error: ", stderr), stderr[-6000:]


def run(command, status=0, timeout=600, **options):
    """Runs a command to its end. `status=None` accepts any exit status."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, errors="replace",
                            timeout=timeout, **options)
    assert status is None or result.returncode == status, \
        f"{command} gave {result.returncode}\n{result.stdout[-2000:]}\n{result.stderr[-4000:]}"
    assert_no_symbolizer_report(result.stderr)
    return result


USER = 64123  # has no account, so nobody else can enter its folder
AS_USER = ["setpriv", "--reuid", USER, "--regid", USER, "--clear-groups"]
WITHOUT_ROOT = [ROOT / "build/tests/denying", "bpf,perf_event_open", *AS_USER]
# What `record`, `top` and the targets of `attach` run under. The fixture `without_root` fills it.
recording_prefix = []


def as_recording_user():
    if recording_prefix:
        run(["chown", "-hR", f"{USER}:{USER}", "."])
    return recording_prefix


def ghcprof(*arguments, **options):
    prefix = as_recording_user() if arguments[:1] in [("record",), ("top",)] else []
    return run([*prefix, GHCPROF, *arguments], **options)


def report_json(recording, *flags):
    return json.loads(ghcprof("report", recording, "-f", "json", *flags).stdout)


def truth(output):
    """The `truth NAME FRACTION` lines of a workload."""
    return {words[1]: float(words[2]) for words in map(str.split, output.splitlines()) if words[:1] == ["truth"]}


class Stacks(Counter):
    """Folded stacks: a count for each tuple of frames, process first."""

    @classmethod
    def parse(cls, text):
        stacks = cls()
        for line in text.splitlines():
            frames, count = line.rsplit(" ", 1)
            stacks[tuple(frames.split(";"))] += int(count)
        return stacks

    @classmethod
    def of(cls, recording, *flags):
        return cls.parse(ghcprof("report", recording, "-f", "folded", *flags).stdout)

    def where(self, wanted):
        return Stacks({stack: count for stack, count in self.items() if wanted(stack)})

    def under(self, function):
        """The stacks that hold this function or one of its local bindings."""
        return self.where(lambda stack: any(f == function or f.startswith(function + ".") for f in stack))

    def share(self, function):
        return self.under(function).total() / self.total()


def capped():
    """As a preexec_fn, it makes a runaway allocation or loop fail the test and not the machine."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
