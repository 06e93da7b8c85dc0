/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sending a runtime's own counters when no sample would: a forked child starts with its parent's, which are not its
 * work, and what follows a process's last sample can be read only before its memory goes.
 */
#pragma once

#include "bpf/identity.bpf.h"

enum {
    MAX_KNOWN_RUNTIMES = 1024,
    MAX_KNOWN_CAPABILITIES = 256,
    MAX_GENERATIONS = 16,
    MAX_GENERATION_DISTANCE = 1024,
    PAGE_LOOKS = 32, /* squared. 64 in all are sometimes too few */
};

struct known_runtime {
    __u64 youngest_generation;
    __u64 capabilities[MAX_KNOWN_CAPABILITIES]; /* by number; 0 for one that nothing has met */
};

/* Only a process that was sampled or probed, or its child, gets an entry, so no other's memory is read. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MAX_KNOWN_RUNTIMES);
    __type(key, struct process_key);
    __type(value, struct known_runtime);
} known_runtimes SEC(".maps");

static const struct known_runtime unknown_runtime;

struct totals_record {
    struct record_header header;
    struct section_header section;
    __u64 capability_words[CAPABILITY_COPY_BYTES / 8];
};

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word;
    return read_user(&word, sizeof(word), address) ? word : 0;
}

/* A function of its own, so that the verifier need not follow every look. */
__noinline int page_appears(__u64 address)
{
    __u8 byte;
    for (int i = 0; i < PAGE_LOOKS; i++)
        if (read_user(&byte, sizeof(byte), address))
            return true;
    return false;
}

/*
 * After a fork, another thread's first write to a page has the kernel copy it, and meanwhile the page cannot be read.
 * The fork held that thread up, so it tends to write at this very moment. At an exit, a read fails because the
 * memory was freed, and there is nothing to wait for.
 */
__noinline int await_page(__u64 address)
{
    if (bpf_get_current_task_btf()->flags & PF_EXITING)
        return false;
    for (int i = 0; i < PAGE_LOOKS; i++)
        if (page_appears(address))
            return true;
    return false;
}

/* For what gets no second reading, and is no longer than a page. */
static __always_inline bool read_patiently(void *into, __u32 bytes, __u64 address)
{
    return read_user(into, bytes, address) ||
           (await_page(address) && await_page(address + bytes - 1) && read_user(into, bytes, address));
}

__noinline __u64 patient_word(__u64 address)
{
    __u64 word;
    return read_patiently(&word, sizeof(word), address) ? word : 0;
}

/* For a capability of the current process. */
__noinline int remember_capability(__u64 capability)
{
    struct process_key key = process_key_of(bpf_get_current_task_btf());
    __u32 number;
    if (!read_user(&number, sizeof(number), capability + RTS_CAP_NUMBER))
        return false;
    struct known_runtime *runtime = bpf_map_lookup_elem(&known_runtimes, &key);
    if (!runtime) {
        bpf_map_update_elem(&known_runtimes, &key, &unknown_runtime, BPF_NOEXIST);
        runtime = bpf_map_lookup_elem(&known_runtimes, &key);
    }
    __u64 index = number;
    PIN(index);
    if (!runtime || index >= MAX_KNOWN_CAPABILITIES)
        return false;
    runtime->capabilities[index] = capability;
    if (!runtime->youngest_generation)
        runtime->youngest_generation =
            user_word(user_word(capability + RTS_CAP_CURRENT_NURSERY) + RTS_DESCRIPTOR_GENERATION);
    return true;
}

/* Gives -1 unless each generation leads to the next and the oldest to itself: an ending runtime frees them. */
__noinline long count_collections(__u64 generation)
{
    long total = 0;
    for (int i = 0; i < MAX_GENERATIONS && generation; i++) {
        __u64 next = patient_word(generation + RTS_GENERATION_NEXT);
        if (next - generation > MAX_GENERATION_DISTANCE)
            break;
        total += (__u32)patient_word(generation + RTS_GENERATION_COLLECTIONS);
        if (next == generation)
            return total;
        generation = next;
    }
    return -1;
}

static __always_inline void begin_totals(struct record_header *header, __u32 bytes, const struct task_struct *task,
                                         __u32 pid)
{
    __builtin_memset(header, 0, sizeof(*header));
    header->bytes = bytes;
    header->source = SOURCE_TOTALS;
    header->pid = header->tid = pid;
    header->key = any_process_key(task);
    header->time_ns = bpf_ktime_get_ns();
}

/* Reads the current process's memory, and sends it as that of the task at `task_address`. */
__noinline int send_capability(__u64 task_address, __u64 capability, __u32 number, long unprobed_collections)
{
    const struct task_struct *task = (const struct task_struct *)task_address;
    __u32 pid = pid_of(task);
    if (!pid)
        return 0;
    struct totals_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record) {
        count(COUNTER_RING_FULL);
        return 0;
    }
    struct record_header *header = &record->header;
    begin_totals(header, sizeof(*record), task, pid);
    header->flags = unprobed_collections < 0 ? 0 : RECORD_HAS_COLLECTIONS;
    header->weight = unprobed_collections;
    record->section = (struct section_header){SECTION_CAPABILITY, 0, CAPABILITY_COPY_BYTES, capability, 0};
    /* An ending runtime frees every capability but the first. One whose memory was used again has lost its number. */
    if (!read_patiently(record->capability_words, CAPABILITY_COPY_BYTES, capability + CAPABILITY_COPY_START) ||
        (__u32)record->capability_words[(RTS_CAP_NUMBER - CAPABILITY_COPY_START) / 8] != number)
        record->section.address = 0;
    bool is_child = task_address != bpf_get_current_task();
    if (is_child && !record->section.address)
        header->flags |= RECORD_LACKS_BASELINE;
    bpf_ringbuf_submit(record, is_child && settings.wake_at_fork ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    return 0;
}

/* Sends the current process's counters as those of the task at `task_address`. False if none are known. */
__noinline int send_totals(__u64 task_address, __u64 probed_collections)
{
    struct process_key key = process_key_of(bpf_get_current_task_btf());
    const struct known_runtime *runtime = bpf_map_lookup_elem(&known_runtimes, &key);
    if (!runtime)
        return false;
    long unprobed = count_collections(runtime->youngest_generation) - (long)probed_collections;
    bool sent = false;
    for (__u32 number = 0; number < MAX_KNOWN_CAPABILITIES; number++) {
        if (runtime->capabilities[number]) {
            send_capability(task_address, runtime->capabilities[number], number, unprobed);
            sent = true;
        }
    }
    return sent;
}
