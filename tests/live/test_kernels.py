"""Debian's own kernels, booted under qemu."""
import base64
import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import compilers
from support.product import ROOT, run
from support.recording import Recording

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
echo "release $(uname -r)"
for arguments in "-- /shares ffi 0.5" "-a -e cpu,wall -- /shares ffi 0.5" \
    "-e alloc --count Main.allocMap -- /shares alloc 1" \
    "-- /forking 20 5 10 kill" "-- /forking 20 5 10 exec"; do
    /ghcprof record -o /r.data $arguments || GHCPROF_BPF_LOG=1 /ghcprof record $arguments 2>&1 | tail -n 60
    echo "begin $(base64 -w0 /r.data) end"
done
/setpriv --bounding-set=-sys_admin /ghcprof record -- /shares ffi 0.1
poweroff -f
"""


def kernel_of(compiler):
    def download(folder):
        compiler.run("sh", "-ec", """apt-get update -qq
            apt-get download $(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
            dpkg-deb --fsys-tarfile *.deb | tar -xO --wildcards '*/vmlinuz*' >vmlinuz
            rm *.deb""", cwd=folder)
    return compilers.cached(("kernel", compiler.suite), [], download) / "vmlinuz"


def make_initramfs(programs):
    top = Path("initramfs")
    for name in ("bin", "proc", "sys", "dev"):
        (top / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), top / "bin")
    for program in programs:
        shutil.copy(program, top)
        for library in re.findall(r"(/\S+) \(0x", run(["ldd", program]).stdout):
            (top / library[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, top / library[1:])
    (top / "init").write_text(INIT)
    (top / "init").chmod(0o755)
    archive = subprocess.check_output("find . | cpio --quiet -o -H newc", shell=True, cwd=top)
    Path("initramfs.gz").write_bytes(gzip.compress(archive, 1))


@pytest.mark.full
@pytest.mark.parametrize("compiler, series", [(compilers.GHC_9_0, "6.1."), (compilers.GHC_9_6, "6.12.")],
                         ids=["6.1", "6.12"])
def test_recording_on_an_older_kernel(compiler, series):
    make_initramfs([ROOT / "build/ghcprof", shutil.which("setpriv"), compilers.GHC_9_0.shares("-g", "-threaded"),
                    compilers.GHC_9_0.program(["Forking.hs"], "-g")])
    # With -icount the guest's clock counts its instructions. Otherwise it runs on, without ticks, while qemu waits.
    console = run(["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", 1024, "-nographic",
                   "-no-reboot", "-nic", "none", "-kernel", kernel_of(compiler), "-initrd", "initramfs.gz",
                   "-append", "console=ttyS0 quiet panic=-1"]).stdout
    runs = re.findall(r"(.*?)begin (\S+) end", console, re.DOTALL)
    assert "release " + series in console and len(runs) == 5, console[-6000:]
    assert "perf_event_paranoid is 3, which allows sampling only with CAP_SYS_ADMIN" in console, console[-500:]
    for output, encoded in runs:
        Path("r.data").write_bytes(base64.b64decode(encoded))
        recording = Recording(Path("r.data"), output, "")
        if re.search(r"^own \d", output, re.MULTILINE):
            # A tick's worth, which is lost without the hooks at exit and exec, is several times this margin.
            assert recording.json["allocated_bytes"] == pytest.approx(70e6, rel=0.005)
            continue
        recording.assert_true_shares("--process", "shares")
        recording.assert_complete()
        if "truth allocMap" in output:
            assert recording.stacks("-e", "calls").total() == 160
        else:
            assert recording.stacks().share("c_burn") > 0.3
