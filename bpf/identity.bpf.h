/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which process a task of the kernel belongs to, in the terms that userspace knows it by. */
#pragma once

#include "bpf/record.bpf.h"

/* A PID as ghcprof sees it, or 0 if that process is outside ghcprof's namespace. */
__noinline int visible_pid(__u64 pid_address)
{
    const struct pid *pid = (const struct pid *)pid_address;
    const struct pid_number *numbers = (const void *)pid + bpf_core_field_offset(pid->numbers);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the ptrace sampler, which has no `pid`, never asks */
    __u32 deepest = BPF_CORE_READ(pid, level);
    for (__u32 level = 1; level <= MAX_PID_LEVELS && level <= deepest; level++) {
        struct pid_number number;
        if (bpf_probe_read_kernel(&number, sizeof(number), numbers + level))
            break;
        const struct pid_namespace *namespace = number.ns;
        if (BPF_CORE_READ(namespace, ns.inum) == settings.pid_namespace)
            return number.nr;
    }
    return 0;
}

static __always_inline __u32 pid_of(const struct task_struct *task)
{
    return settings.pid_namespace ? visible_pid((__u64)BPF_CORE_READ(task, group_leader, thread_pid))
                                  : BPF_CORE_READ(task, tgid);
}

/* For the current task. */
static __always_inline struct process_key process_key_of(const struct task_struct *task)
{
    return (struct process_key){task->tgid, task->self_exec_id, task->group_leader->start_time};
}

/* Slower, but the verifier need not know that `task` is one. */
static __always_inline struct process_key any_process_key(const struct task_struct *task)
{
    return (struct process_key){BPF_CORE_READ(task, tgid), BPF_CORE_READ(task, self_exec_id),
                                BPF_CORE_READ(task, group_leader, start_time)};
}
