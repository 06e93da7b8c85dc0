/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A timer on a whole CPU meets every user's processes. With borrowed capabilities, only one user's may be read. */
#pragma once

#include "bpf/record.bpf.h"

/* The kernel's own rule for looking into a process: no id differs, and it has no capability over the machine. */
__noinline int is_allowed_user(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    const struct cred *cred = BPF_CORE_READ(task, real_cred);
    /* NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): only as compiled for ptrace, where the read always fails */
    __u32 uid = settings.only_uid, gid = settings.only_gid;
    __u64 capabilities;
    if (bpf_core_read(&capabilities, sizeof(capabilities), &cred->cap_permitted) ||
        (capabilities && !BPF_CORE_READ(cred, user_ns, level)))
        return false;
    return BPF_CORE_READ(cred, uid.val) == uid && BPF_CORE_READ(cred, euid.val) == uid &&
           BPF_CORE_READ(cred, suid.val) == uid && BPF_CORE_READ(cred, gid.val) == gid &&
           BPF_CORE_READ(cred, egid.val) == gid && BPF_CORE_READ(cred, sgid.val) == gid;
}
