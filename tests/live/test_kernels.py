"""Debian's own kernels, booted under qemu."""
import base64
import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import compilers
from support.product import GHCPROF, ghcprof, run
from support.recording import Recording, new_path

BOOT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
echo "release $(uname -r)"
show() { echo "begin $(base64 -w0 "$1") end"; rm "$1"; }
%s
poweroff -f
"""
EVERY_EVENT = """
for arguments in "-- /shares ffi 0.5" "-a -e cpu,wall -- /shares ffi 0.5" \
    "-e alloc --count Main.allocMap -- /shares alloc 1" \
    "-- /forking 20 5 10 kill" "-- /forking 20 5 10 exec" "-- /forking 70 0 0 exit +RTS -A256m"; do
    /ghcprof record -o /r.data $arguments || GHCPROF_BPF_LOG=1 /ghcprof record $arguments 2>&1 | tail -n 60
    show /r.data
done
/setpriv --bounding-set=-sys_admin /ghcprof record --sampler bpf -- /shares ffi 0.1
"""
# The second CPU is offline at first. One program runs there after it has come online, and one after it has left and
# come straight back.
HOTPLUG = """
mkdir /groups; mount -t cgroup2 none /groups
# As systemd does. Until some controller is enabled, the kernel gives new cgroups no perf_event.
echo +pids >/groups/cgroup.subtree_control; mkdir /groups/mine
ln /shares /arrived; ln /shares /returned
cat >/plug <<'END'
switch=/sys/devices/system/cpu/cpu1/online
echo $$ >/groups/mine/cgroup.procs
echo 1 >$switch; sleep 0.5; taskset 2 /arrived shares 0.03
echo 0 >$switch; echo 1 >$switch; sleep 0.5; taskset 2 /returned shares 0.03
END
for target in -a "--cgroup /groups/mine" ""; do
    echo 0 >/sys/devices/system/cpu/cpu1/online
    /ghcprof record -o /r.data -F 199 $target -- sh /plug
    show /r.data
done
"""
CGROUP_V1 = """
mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/systemd /elsewhere
mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd; mount -t cgroup -o perf_event none /elsewhere
mkdir -p /sys/fs/cgroup/systemd/system.slice/shop.service /elsewhere/docker/%(id)s
inside() { sh -c 'echo $$ >$0/cgroup.procs; exec /shares shares 0.03' "$1"; }
/ghcprof daemon --dir /store -F 199 --cgroup /sys/fs/cgroup/systemd/system.slice 2>/log &
until grep -q 'recording into' /log || ! kill -0 $!; do sleep 0.2; done
inside /sys/fs/cgroup/systemd/system.slice/shop.service; /shares shares 0.03
kill $!; wait; cat /log; show /store/*.data
/ghcprof record -o /r.data -F 199 --cgroup /docker -- \\
    sh -c '/shares shares 0.03; echo $$ >/elsewhere/docker/%(id)s/cgroup.procs; exec /shares shares 0.03'
show /r.data
"""


def kernel_of(compiler):
    def download(folder):
        compiler.run("sh", "-ec", """apt-get update -qq
            apt-get download $(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
            dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards '*/vmlinuz*' >vmlinuz
            rm *.deb""", cwd=folder)
    return compilers.cached(("kernel", compiler.suite), [], download) / "vmlinuz"


def make_initramfs(programs, script):
    top = Path("initramfs")
    for name in ("bin", "proc", "sys", "dev"):
        (top / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), top / "bin")
    for program in programs:
        shutil.copy(program, top)
        for library in re.findall(r"(/\S+) \(0x", run(["ldd", program]).stdout):
            (top / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, top / library[1:])
    (top / "init").write_text(BOOT % script)
    (top / "init").chmod(0o755)
    archive = subprocess.check_output("find . | cpio --quiet -o -H newc", shell=True, cwd=top)
    Path("initramfs.gz").write_bytes(gzip.compress(archive, 1))


def boot(compiler, script, *machine):
    """Runs a script on the kernel of a compiler's Debian. Gives the console, and the recordings that it showed."""
    make_initramfs([GHCPROF, shutil.which("setpriv"), compilers.GHC_9_0.shares("-g", "-threaded"),
                    compilers.GHC_9_0.program(["Forking.hs"], "-g")], script)
    console = run(["qemu-system-x86_64", "-accel", "tcg", *machine, "-m", 1024, "-nographic", "-no-reboot", "-nic",
                   "none", "-kernel", kernel_of(compiler), "-initrd", "initramfs.gz",
                   "-append", "console=ttyS0 quiet panic=-1"]).stdout
    recordings = []
    for output, encoded in re.findall(r"(.*?)begin (\S+) end", console, re.DOTALL):
        recordings.append(Recording(new_path(), output, ""))
        recordings[-1].path.write_bytes(base64.b64decode(encoded))
    return console, recordings


@pytest.mark.full
@pytest.mark.parametrize("compiler, series", [(compilers.GHC_9_0, "6.1."), (compilers.GHC_9_6, "6.12.")],
                         ids=["6.1", "6.12"])
def test_recording_on_an_older_kernel(compiler, series):
    # With -icount the guest's clock counts its instructions. Otherwise it runs on, without ticks, while qemu waits.
    console, recordings = boot(compiler, EVERY_EVENT, "-icount", "shift=0,sleep=off")
    assert "release " + series in console and len(recordings) == 6, console[-6000:]
    assert "perf_event_paranoid is 3, which allows sampling only with CAP_SYS_ADMIN" in console, console[-500:]
    assert 70e6 < recordings[-1].json["vitals"][0]["resident_bytes"]["peak"] < 86e6
    for recording in recordings:
        if re.search(r"^own \d", recording.output, re.MULTILINE):
            # A tick's worth, which is lost without the hooks at exit and exec, is several times this margin.
            assert recording.json["allocated_bytes"] == pytest.approx(70e6, rel=0.005)
            continue
        recording.assert_true_shares("--process", "shares")
        recording.assert_complete()
        if "truth allocMap" in recording.output:
            assert recording.stacks("-e", "calls").total() == 160
        else:
            assert recording.stacks().share("c_burn") > 0.3


@pytest.mark.full
def test_a_cpu_that_comes_online_or_returns_is_sampled():
    console, recordings = boot(compilers.GHC_9_0, HOTPLUG, "-smp", 2)
    assert len(recordings) == 3, console[-6000:]
    for recording in recordings:
        picoseconds = [int(raw) for raw in re.findall(r"raw caller. (\d+)", recording.output)]
        stacks = recording.stacks()
        for name, spent in (("arrived", sum(picoseconds[:3])), ("returned", sum(picoseconds[3:]))):
            # While qemu waits for a CPU the guest's clock runs on, and its ticks are skipped.
            named = stacks.where(lambda stack: stack[0] == name).under("Main.worker").total()
            assert named > 0.1 * spent / 1e12 * 199 > 0, (name, recording.output)


@pytest.mark.full
def test_labels_and_targets_with_only_cgroup_v1():
    container = "0123456789abcdef" * 4
    console, recordings = boot(compilers.GHC_9_0, CGROUP_V1 % {"id": container}, "-smp", 1)
    assert len(recordings) == 2, console[-6000:]
    found = [[row["cgroup"] for row in recording.json["processes"] if row["haskell"]] for recording in recordings]
    assert found == [["/system.slice/shop.service"], [f"/docker/{container}"]], console[-6000:]
    for recording, label in zip(recordings, ["shop", container[:12]]):
        ghcprof("report", recording.path, "-o", "p.pb.gz")
        assert bytes([len(label)]) + label.encode() in gzip.decompress(Path("p.pb.gz").read_bytes())
