/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding the functions and thunks that the running code is working through, which say whose work library code is
 * doing. They move at the next collection, so they are read now. Only their info pointers leave the kernel.
 */
#pragma once

#include "bpf/record.bpf.h"

enum {
    STEPS_SHIFT = 56,
    LOWEST_LIBRARY_BITS = 46, /* shared libraries are mapped above this, where few numbers lie */
};

static __always_inline bool in_heap(const struct closure_search *search, __u64 word)
{
    return word - search->heap < 1ULL << (RTS_HEAP_ADDRESS_BITS - 1);
}

/* A read that faults costs as much as the whole search, so outside the heap only what looks like a function is tried.
 */
static __always_inline void add_pending(struct closure_search *search, __u64 word, __u64 steps)
{
    bool is_static = word - search->data_start < search->data_end - search->data_start ||
                     (word >> LOWEST_LIBRARY_BITS == 1 && (word & RTS_POINTER_TAG_MASK));
    if (in_heap(search, word) || is_static)
        search->pending[search->pending_count++ % PENDING_CLOSURES] = word | steps << STEPS_SHIFT;
}

/* An object's type in the low byte, and above that how many pointers it has; or 0. */
static __always_inline __u16 table_of(struct closure_search *search, __u64 info, __u64 process)
{
    if (info % 8 || in_heap(search, info))
        return 0;
    __u64 key = (info ^ process << 24) << 16, *known = &search->tables[(info >> 3 ^ info >> 11) % KNOWN_TABLES];
    if ((*known ^ key) >> 16) {
        __u32 table[3];
        if (!read_user(table, sizeof(table), info + RTS_INFO_LAYOUT) || table[2] > CLOSURE_CONTINUATION)
            return 0;
        *known = key | MIN(table[0], CLOSURE_FIELDS_FOLLOWED) << 8 | table[2];
    }
    return *known;
}

/* Takes the next pending pointer. A function or thunk joins the open section, and what it holds becomes pending. */
__noinline int visit_closure(__u32 slot, __u32 root)
{
    struct scratch *scratch = scratch_at(slot);
    struct section_header *section =
        scratch ? section_begin(scratch, CLOSURE_MAX_READS * sizeof(struct closure_head)) : NULL;
    if (!section)
        return 0;
    struct closure_search *search = &scratch->state.closures;
    __u64 pending = search->pending[--search->pending_count % PENDING_CLOSURES], steps = pending >> STEPS_SHIFT;
    __u64 words[2 + CLOSURE_FIELDS_FOLLOWED];
    search->reads++;
    if (!read_user(words, sizeof(words), pending << 8 >> 8 & ~(__u64)RTS_POINTER_TAG_MASK))
        return 0;
    __u32 table = table_of(search, words[0], scratch->header.key.root_pid), type = table & 0xff, pointers = table >> 8;
    if (type == CLOSURE_BLACKHOLE || type == CLOSURE_IND || type == CLOSURE_IND_STATIC) {
        add_pending(search, words[1], steps);
        return 0;
    }
    bool is_function = type >= CLOSURE_FUN_FIRST && type <= CLOSURE_FUN_STATIC;
    bool is_thunk = type >= CLOSURE_THUNK_FIRST && type <= CLOSURE_THUNK_STATIC;
    __u64 found = search->found;
    PIN(found);
    if ((is_function || is_thunk) && found < CLOSURE_MAX_READS) {
        ((struct closure_head *)(section + 1))[found] = (struct closure_head){words[0], root};
        search->found++;
    }
    /* A thunk's first word is kept for its result, and a partial application's holds its counts. */
    if (type == CLOSURE_PAP)
        pointers = 1 + (words[1] >> 32);
    else if (type == CLOSURE_THUNK_SELECTOR)
        pointers = 1;
    else if (!is_function && !is_thunk)
        return 0;
    if (steps == CLOSURE_MAX_STEPS)
        return 0;
#pragma unroll
    for (int i = CLOSURE_FIELDS_FOLLOWED - 1; i >= 0; i--)
        if ((__u32)i < pointers)
            add_pending(search, is_function ? words[1 + i] : words[2 + i], steps + 1);
    return 0;
}

/* Looks at the next pending pointer, or else at the next root. Gives the root that comes after. */
__noinline int step_closures(__u32 slot, __u32 next_root)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return -1;
    struct closure_search *search = &scratch->state.closures;
    __u64 root = next_root;
    PIN(root);
    if (!search->pending_count) {
        if (root >= CLOSURE_ROOT_REGISTERS + CLOSURE_ROOT_WORDS)
            return -1;
        add_pending(search, search->roots[root], 0);
        root++;
    }
    if (search->pending_count)
        visit_closure(slot, root - 1);
    return search->reads < CLOSURE_MAX_READS ? (int)root : -1;
}

/* For a thread that was just entered, with registers that are proven. It costs the stack nothing if it fails. */
__noinline int copy_closures(__u32 slot, __u64 stack_end)
{
    struct scratch *scratch = scratch_at(slot);
    const struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch || !task->mm || scratch->state.facts.layout.header_bytes != RTS_PLAIN_HEADER_BYTES)
        return 0;
    struct closure_search *search = &scratch->state.closures;
    const struct user_registers *registers = &scratch->header.registers;
    __builtin_memset(search->roots, 0, sizeof(search->roots));
    search->roots[0] = registers->rbx;
    search->roots[1] = registers->r14;
    search->roots[2] = registers->rsi;
    search->roots[3] = registers->rdi;
    __u64 bytes = stack_end - registers->rbp;
    PIN(bytes);
    if (!read_user(search->roots + CLOSURE_ROOT_REGISTERS, MIN(bytes, CLOSURE_ROOT_WORDS * 8), registers->rbp))
        return 0;
    search->heap = RTS_HEAP_USUAL_START;
    /* Something else was there, so the heap's start is unknown, but it is less than its size away. */
    if (!in_heap(search, registers->rbp))
        search->heap = registers->rbp - (1ULL << (RTS_HEAP_ADDRESS_BITS - 2));
    search->data_start = task->mm->start_data;
    search->data_end = task->mm->end_data;
    search->pending_count = search->reads = search->found = 0;
    int root = 0;
    for (int i = 0; i < CLOSURE_ROOT_REGISTERS + CLOSURE_ROOT_WORDS + CLOSURE_MAX_READS && root >= 0; i++)
        root = step_closures(slot, root);
    __u32 found = search->found;
    struct section_header *section =
        found ? section_begin(scratch, CLOSURE_MAX_READS * sizeof(struct closure_head)) : NULL;
    if (section)
        section_commit(scratch, section, SECTION_CLOSURES, 0, registers->rbp, found * sizeof(struct closure_head));
    return 0;
}
