"""File capabilities on Debian's own kernel, with its perf_event_paranoid of 3, and with Yama switched on."""
import re
import shutil

import pytest

from support import compilers
from support.product import GHCPROF, run
from test_kernels import kernel_of, make_initramfs

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
echo 1 >/proc/sys/kernel/yama/ptrace_scope
chmod 755 /; mkdir /home; mount -t tmpfs none /home; cd /home
cp /ghcprof .; cp /shares mine; cp /shares theirs
user="/setpriv --reuid 1000 --regid 1000 --clear-groups env"
show() {
    echo "begin $1"; shift
    $user ./ghcprof record -o - "$@" | grep Main.callerA | cut -d';' -f1 | uniq
    echo end
}
suggested=$($user ./ghcprof doctor | sed -n 's/^  sudo setcap //p')
echo "suggested $suggested"
/setcap $suggested
show command -- ./mine shares 0.1
./theirs shares 1000 & theirs=$!
$user ./mine shares 1000 &
sleep 0.3
show machine -a -d 0.3
kill -KILL $theirs
show wall-without -e wall -p $! -d 0.5
$user ./ghcprof doctor
/setcap cap_sys_ptrace,$suggested
show wall-with -e wall -p $! -d 0.5
poweroff -f
"""


@pytest.mark.full
def test_what_doctor_suggests_works_and_serves_only_the_user():
    make_initramfs([GHCPROF, shutil.which("setpriv"), shutil.which("setcap"), compilers.GHC_9_0.shares("-g")], INIT)
    console = run(["qemu-system-x86_64", "-accel", "tcg", "-icount", "shift=0,sleep=off", "-m", 1024, "-nographic",
                   "-no-reboot", "-nic", "none", "-kernel", kernel_of(compilers.GHC_9_0), "-initrd", "initramfs.gz",
                   "-append", "console=ttyS0 quiet panic=-1"]).stdout
    assert "suggested cap_bpf,cap_perfmon,cap_sys_admin+ep /home/ghcprof" in console, console[-6000:]
    sampled = {name: re.findall(r"^(mine|theirs)$", text, re.M)
               for name, text in re.findall(r"begin (\S+)\n(.*?)^end$", console, re.M | re.S)}
    assert sampled == {"command": ["mine"], "machine": ["mine"], "wall-without": [], "wall-with": ["mine"]}
    assert "CAP_SYS_PTRACE is missing: under Yama" in console and "which Yama forbids" in console
