/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The collector's counts at a fork, exec or exit, which userspace would come too late to read. */
#pragma once

#include "bpf/sample.bpf.h"

struct collector_record {
    struct record_header header;
    struct section_header section;
    struct collector_counts counts;
};

/* Reads the current process's memory, and sends it as that of the task at `task_address`. */
__noinline int send_collector_counts(__u64 task_address)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    struct process_key key = process_key_of(bpf_get_current_task_btf());
    const struct known_runtime *runtime = bpf_map_lookup_elem(&known_runtimes, &key);
    const struct process_hint *hint = bpf_map_lookup_elem(&hints, &key);
    __u32 pid = runtime ? pid_of(task) : 0;
    if (!runtime || !pid)
        return 0;
    struct collector_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record) {
        count(COUNTER_RING_FULL);
        return 0;
    }
    begin_totals(&record->header, sizeof(*record), task, pid);
    record->section = (struct section_header){SECTION_COLLECTOR, 0, sizeof(record->counts), 0, 0};
    struct collector_counts *counts = &record->counts;
    __builtin_memset(counts, 0, sizeof(*counts));
    if (hint && hint->statistics)
        read_patiently(counts->statistics, sizeof(counts->statistics), hint->statistics);
    __u64 generation = runtime->youngest_generation;
    for (__u32 i = 0; i < MAX_GENERATIONS; i++) {
        __u64 next = patient_word(generation + RTS_GENERATION_NEXT);
        if (!next || next - generation > MAX_GENERATION_DISTANCE)
            break;
        __u32 counted = MIN(i, COUNTED_GENERATIONS - 1);
        counts->collections[counted] += patient_word(generation + RTS_GENERATION_COLLECTIONS);
        counts->parallel_collections += patient_word(generation + RTS_GENERATION_PARALLEL_COLLECTIONS);
        if (next == generation) {
            counts->generation_count = counted + 1;
            break;
        }
        generation = next;
    }
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}
