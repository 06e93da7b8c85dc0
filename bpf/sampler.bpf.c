// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The programs. They copy and do not walk, and they write nothing to the target. */
#include "bpf/alloc.bpf.h"
#include "bpf/collector.bpf.h"
#include "bpf/pause.bpf.h"
#include "bpf/sample.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __always_inline bool is_ignored(const struct task_struct *task, struct counters *mine)
{
    struct process_key key = process_key_of(task);
    if (same_words(&key, &mine->ignored, sizeof(key)) && mine->values[COUNTER_TICKS] % USES_A_LOOKUP)
        return true;
    const struct process_hint *hint = bpf_map_lookup_elem(&hints, &key);
    bool ignored = hint && hint->ignored;
    mine->ignored = key;
    mine->ignored.root_pid *= ignored;
    return ignored;
}

static __always_inline void add_kernel_stack(struct scratch *scratch, struct bpf_perf_event_data *context)
{
    struct section_header *section = (void *)(&scratch->header + 1);
    long bytes = bpf_get_stack(context, section + 1, KERNEL_STACK_MAX_BYTES, 0);
    if (bytes > 0)
        section_commit(scratch, section, SECTION_KERNEL_STACK, 0, 0, bytes);
}

/*
 * The thread has stood still since its timer was due, which in a virtual machine is tens of microseconds ago. By the
 * later time, a tick from just before a wait would fall in it, and short waits would get too many.
 */
static __always_inline void backdate(struct record_header *header, struct bpf_perf_event_data *context)
{
    __u64 due_ns = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event, hw.hrtimer._softexpires);
    if (header->time_ns - due_ns < settings.period_ns)
        header->time_ns = due_ns;
}

/* Returns 0, so that perf writes no sample of its own. */
SEC("perf_event")
int on_tick(struct bpf_perf_event_data *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct counters *mine = own_counters();
    if (!mine)
        return 0;
    mine->values[COUNTER_TICKS]++;
    if (task->flags & PF_KTHREAD) {
        mine->values[COUNTER_OTHER_TICKS] += task->pid != 0;
        return 0;
    }
    /* Kernel addresses are negative. The context's cs field cannot be read on every kernel. */
    bool in_kernel = (__s64)context->regs.rip < 0;
    const volatile struct pt_regs *r = &context->regs;
    if ((in_kernel || !registers_look_haskell(r->rbp, r->r12, r->r13, r->r15)) && is_ignored(task, mine)) {
        mine->values[COUNTER_OTHER_TICKS]++;
        return 0;
    }
    struct scratch *scratch = sample_begin(SOURCE_TICK, settings.period_ns);
    if (!scratch)
        return 0;
    if (settings.times_pauses)
        backdate(&scratch->header, context);
    if (!in_kernel) {
        take_registers(&scratch->header.registers, &context->regs);
    } else {
        take_registers(&scratch->header.registers, (const struct pt_regs *)bpf_task_pt_regs(task));
        scratch->header.flags |= RECORD_IN_KERNEL;
        add_kernel_stack(scratch, context);
    }
    sample_end(SOURCE_TICK);
    if (!alloc_control.watching)
        return 0;
    if (scratch->header.flags & RECORD_REGISTERS_PROVEN)
        note_holder(scratch->header.registers.r13 - RTS_CAP_TO_BASEREG);
    note_string_instruction(context->regs.rip);
    return 0;
}

/* Runs in the parent, before the child does anything. */
SEC("raw_tp")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    const struct task_struct *parent = bpf_get_current_task_btf(), *child = (const void *)context->args[1];
    struct process_key key = process_key_of(parent);
    const struct known_runtime *runtime = bpf_map_lookup_elem(&known_runtimes, &key);
    /* A new thread, or a child of vfork, has no counters of its own. */
    if (!runtime || BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm))
        return 0;
    key = any_process_key(child);
    bpf_map_update_elem(&known_runtimes, &key, runtime, BPF_ANY);
    send_totals((__u64)child, 0);
    send_collector_counts((__u64)child);
    return 0;
}

__noinline int send_last_totals(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    bool only_a_thread =
        task->pid != task->tgid && !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) && task->signal->live.counter > 1;
    if (!task->mm || only_a_thread)
        return 0;
    struct process_key key = process_key_of(task);
    const struct process_account *account = bpf_map_lookup_elem(&process_accounts, &key);
    /* Without a record, userspace would lack the key to the counts of a process that no tick has met. */
    if (!send_totals(bpf_get_current_task(), account ? account->collections : 0) && account)
        send_capability(bpf_get_current_task(), 0, 0, -1);
    send_collector_counts(bpf_get_current_task());
    return 0;
}

/* Both run as a program exits or calls exec. Which of them finds its memory still there depends on the kernel. */
SEC("raw_tp")
int on_ending_tracepoint(__attribute__((unused)) struct bpf_raw_tracepoint_args *context)
{
    send_last_totals();
    return 0;
}

SEC("kprobe")
int on_ending_function(__attribute__((unused)) struct pt_regs *context)
{
    send_last_totals();
    return 0;
}

char kernel_name[KERNEL_NAME_BYTES];

/* Never attached: userspace runs it to name a kernel address, which is far cheaper than reading /proc/kallsyms. */
SEC("raw_tp")
int name_kernel_address(struct bpf_raw_tracepoint_args *context)
{
    static const char format[] = "%ps";
    __u64 address = context->args[0];
    bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address));
    return 0;
}
