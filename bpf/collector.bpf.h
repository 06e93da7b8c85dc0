/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The collector's counts at a fork, exec or exit, which userspace would come too late to read. */
#pragma once

#include "bpf/sample.bpf.h"

struct collector_record {
    struct record_header header;
    struct section_header section;
    struct collector_counts counts;
};

static __always_inline long long resident_pages(const struct mm_struct *mm)
{
    const struct mm_struct___since_6_2 *newer = (const void *)mm;
    const struct mm_struct___before_6_2 *older = (const void *)mm;
    if (bpf_core_field_exists(newer->rss_stat[0].count))
        return BPF_CORE_READ(newer, rss_stat[MM_FILEPAGES].count) + BPF_CORE_READ(newer, rss_stat[MM_ANONPAGES].count) +
               BPF_CORE_READ(newer, rss_stat[MM_SHMEMPAGES].count);
    if (bpf_core_field_exists(older->rss_stat.count[0].counter))
        return BPF_CORE_READ(older, rss_stat.count[MM_FILEPAGES].counter) +
               BPF_CORE_READ(older, rss_stat.count[MM_ANONPAGES].counter) +
               BPF_CORE_READ(older, rss_stat.count[MM_SHMEMPAGES].counter);
    return 0;
}

/* The kernel raises its own mark only as a process gives memory back. */
static __always_inline __u64 peak_resident_bytes(const struct task_struct *task)
{
    const struct mm_struct *mm = BPF_CORE_READ(task, mm);
    long long now = resident_pages(mm), mark = (long long)BPF_CORE_READ(mm, hiwater_rss);
    return (__u64)(now > mark ? now : mark) * PAGE_BYTES;
}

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
    counts->peak_resident_bytes = peak_resident_bytes(task);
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
