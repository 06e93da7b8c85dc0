/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Timing each collection, and sampling the threads that could keep one waiting where no tick would meet them. */
#pragma once

#include "bpf/alloc_protocol.h"
#include "bpf/pause_protocol.h"
#include "bpf/sample.bpf.h"

enum {
    MAX_PAUSE_THREADS = 8192,
    SLEEPS_TO_FIND_A_TASK = 8, /* the ticker's thread has none, and sleeps a hundred times a second */
};

/* By the kernel's own id of each thread that has asked for a collection. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_PAUSE_THREADS);
    __type(key, __u32);
    __type(value, struct pause_times);
} pauses_by_thread SEC(".maps");

/* Likewise of each that was sampled as it fell asleep, with its id as ghcprof sees it. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_PAUSE_THREADS);
    __type(key, __u32);
    __type(value, __u32);
} sleeping_threads SEC(".maps");

/* The PIDs of the probed processes whose runtime has threads. Userspace keeps it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, ALLOC_MAX_PROCESSES);
    __type(key, __u32);
    __type(value, __u8);
} pausing_processes SEC(".maps");

struct pause_record {
    struct record_header header;
    struct section_header section;
    struct pause_times times;
};

/* A `tid` of 0 stands for the current thread. */
__noinline int send_pause_step(__u64 task_address, __u32 tid, __u32 step, const struct pause_times *times)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    __u32 pid = pid_of(task);
    if (!pid)
        return 0;
    if (!tid)
        tid = settings.pid_namespace ? visible_pid((__u64)BPF_CORE_READ(task, thread_pid)) : BPF_CORE_READ(task, pid);
    struct pause_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record) {
        count(COUNTER_RING_FULL);
        return 0;
    }
    begin_totals(&record->header, sizeof(*record), task, pid);
    record->header.tid = tid;
    record->section = (struct section_header){SECTION_PAUSE, step, sizeof(record->times), 0, 0};
    record->times = (struct pause_times){0};
    if (times)
        record->times = *times;
    bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= settings.wakeup_bytes;
    bpf_ringbuf_submit(record, filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}

/* As scheduleDoGC begins. */
SEC("?uprobe")
int on_pause_request(__attribute__((unused)) struct pt_regs *context)
{
    __u32 thread = bpf_get_current_pid_tgid();
    struct pause_times times = {.requested_ns = bpf_ktime_get_ns()};
    bpf_map_update_elem(&pauses_by_thread, &thread, &times, BPF_ANY);
    send_pause_step(bpf_get_current_task(), 0, PAUSE_REQUESTED, &times);
    return 0;
}

/* At its call of GarbageCollect, whose arguments start with the generation. */
SEC("?uprobe")
int on_pause_collect(struct pt_regs *context)
{
    __u32 thread = bpf_get_current_pid_tgid();
    const struct pause_times *before = bpf_map_lookup_elem(&pauses_by_thread, &thread);
    struct pause_times times = {before ? before->requested_ns : 0, bpf_ktime_get_ns(), context->rdi, 0};
    bpf_map_update_elem(&pauses_by_thread, &thread, &times, BPF_ANY);
    return 0;
}

SEC("?uprobe")
int on_pause_end(__attribute__((unused)) struct pt_regs *context)
{
    __u32 thread = bpf_get_current_pid_tgid();
    const struct pause_times *times = bpf_map_lookup_elem(&pauses_by_thread, &thread);
    if (times && times->collecting_ns)
        send_pause_step(bpf_get_current_task(), 0, PAUSE_ENDED, times);
    bpf_map_delete_elem(&pauses_by_thread, &thread);
    return 0;
}

/* Most sleeps are of threads that have no capability, and two reads tell. */
__noinline int may_run_a_thread(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = task->mm ? pid_of(task) : 0;
    if (!pid || !bpf_map_lookup_elem(&pausing_processes, &pid))
        return false;
    struct thread_key key = {process_key_of(task), (__u32)task->pid};
    const struct thread_facts *facts = bpf_map_lookup_elem(&facts_by_thread, &key);
    if (!facts || !facts->task)
        return !facts || facts->samples_without_task < SLEEPS_TO_FIND_A_TASK;
    __u64 capability = user_word(facts->task + facts->task_cap_offset);
    return user_word(capability + RTS_CAP_CURRENT_TSO) && user_word(capability + RTS_CAP_RUNNING_TASK) == facts->task;
}

__noinline int note_waking(__u64 task_address)
{
    __u32 thread = BPF_CORE_READ((const struct task_struct *)task_address, pid);
    const __u32 *tid = bpf_map_lookup_elem(&sleeping_threads, &thread);
    if (!tid)
        return 0;
    send_pause_step(task_address, *tid, PAUSE_AWAKE, NULL);
    bpf_map_delete_elem(&sleeping_threads, &thread);
    return 0;
}

__noinline int note_sleeping(__u32 tid)
{
    __u32 thread = bpf_get_current_pid_tgid();
    return !bpf_map_update_elem(&sleeping_threads, &thread, &tid, BPF_ANY);
}

/* Runs in the thread that leaves the CPU. Interrupts are off, as in a tick, so the two can share a slot. */
SEC("?raw_tp")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    bool preempted = context->args[0] || !task->__state;
    note_waking(context->args[2]);
    if (preempted || (task->flags & PF_EXITING) || !may_run_a_thread())
        return 0;
    struct scratch *scratch = sample_begin(SOURCE_TICK, 0);
    if (!scratch)
        return 0;
    scratch->header.source = SOURCE_PROBE;
    struct pt_regs *saved = (void *)scratch->state.tso_words;
    bpf_probe_read_kernel(saved, sizeof(*saved), (const void *)bpf_task_pt_regs(task));
    take_registers(&scratch->header.registers, saved);
    add_section(scratch, SECTION_PAUSE, PAUSE_ASLEEP, 0, scratch, 0);
    sample_end(SOURCE_TICK);
    note_sleeping(scratch->header.tid);
    return 0;
}
