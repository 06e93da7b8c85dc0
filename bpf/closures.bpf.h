/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding the functions and thunks that the running code is working through, which say whose work library code is
 * doing. They move at the next collection, so they are read now. Only their info pointers leave the kernel.
 */
#pragma once

#include "bpf/record.bpf.h"

#define STEPS_SHIFT 56
#define ROOTS_A_CHECK 12
#define HEAP_BYTES (1ULL << (RTS_HEAP_ADDRESS_BITS - 1))
#define LOWEST_LIBRARY (1ULL << 46) /* shared libraries are mapped above this, where few numbers lie */

static __always_inline bool in_heap(const struct closure_search *search, __u64 word)
{
    return word - search->heap < HEAP_BYTES;
}

/* 1 if `value` is below `limit`, both being less than 2^63. Without a branch, the verifier has one path to follow. */
static __always_inline __u64 is_below(__u64 value, __u64 limit)
{
    __u64 difference = (value - limit) & ~value;
    PIN(difference);
    return difference >> 63;
}

/* A read that faults costs as much as the whole search, so outside the heap only what looks like a function is tried.
 */
static __always_inline __u64 may_be_closure(const struct closure_search *search, __u64 word)
{
    return is_below(word - search->heap, HEAP_BYTES) | is_below(word - search->data_start, search->data_bytes) |
           (is_below(word - LOWEST_LIBRARY, LOWEST_LIBRARY) & is_below(0, word & RTS_POINTER_TAG_MASK));
}

static __always_inline __u64 is_own(const struct closure_search *search, __u64 address)
{
    return is_below(address - search->own_start, search->own_bytes);
}

static __always_inline void add_pending(struct closure_search *search, __u64 word, __u64 steps)
{
    search->pending[search->pending_count % PENDING_CLOSURES] = word | steps << STEPS_SHIFT;
    search->pending_count += may_be_closure(search, word);
}

static __always_inline __u64 without_steps(__u64 pending)
{
    return pending << (64 - STEPS_SHIFT) >> (64 - STEPS_SHIFT);
}

/* False if there is none left. */
static __always_inline bool add_next_root(struct closure_search *search)
{
    __u64 rest = search->candidates, root = 0;
    if (!rest)
        return false;
    search->candidates = rest & (rest - 1);
    for (__u64 half = 32; half; half /= 2) {
        __u64 step = is_below(rest & ((1ULL << half) - 1), 1) * half;
        root += step;
        rest >>= step;
    }
    search->root = root;
    /* Clang knows that it is below 64 and would drop the remainder, but the verifier of Linux 6.1 does not. */
    PIN(root);
    add_pending(search, search->roots[root % 64], 0);
    return true;
}

/* The field after one of the user's may say more, as in `xs ++ ys`. False if there is none. */
static __always_inline bool end_after_next(struct closure_search *search)
{
    if (!search->pending_count)
        return false;
    __u64 next = search->pending[(search->pending_count - 1) % PENDING_CLOSURES];
    search->candidates = search->pending_count = 0;
    add_pending(search, without_steps(next), CLOSURE_MAX_STEPS);
    return true;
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

/* Takes the next pending pointer. A function or thunk joins the open section, and what it holds becomes pending.
 * False once nothing is left. */
__noinline int visit_closure(__u32 slot)
{
    struct scratch *scratch = scratch_at(slot);
    struct section_header *section =
        scratch ? section_begin(scratch, CLOSURE_MAX_READS * sizeof(struct closure_head)) : NULL;
    if (!section)
        return false;
    struct closure_search *search = &scratch->state.closures;
    if (!search->pending_count && !add_next_root(search))
        return false;
    __u64 pending = search->pending[--search->pending_count % PENDING_CLOSURES], steps = pending >> STEPS_SHIFT;
    __u64 words[2 + CLOSURE_FIELDS_FOLLOWED];
    if (!read_user(words, sizeof(words), without_steps(pending) & ~(__u64)RTS_POINTER_TAG_MASK))
        return true;
    __u32 table = table_of(search, words[0], scratch->header.key.root_pid), type = table & 0xff, pointers = table >> 8;
    if (type == CLOSURE_BLACKHOLE || type == CLOSURE_IND || type == CLOSURE_IND_STATIC) {
        add_pending(search, words[1], steps);
        return true;
    }
    bool is_function = type >= CLOSURE_FUN_FIRST && type <= CLOSURE_FUN_STATIC;
    bool is_thunk = type >= CLOSURE_THUNK_FIRST && type <= CLOSURE_THUNK_STATIC;
    __u64 found = search->found;
    PIN(found);
    if ((is_function || is_thunk) && found < CLOSURE_MAX_READS) {
        ((struct closure_head *)(section + 1))[found] = (struct closure_head){words[0], search->root};
        search->found++;
        /* A top-level function may have been passed by several others, and then says nothing. */
        if (type != CLOSURE_FUN_STATIC && is_own(search, words[0]))
            return end_after_next(search);
    }
    /* A thunk's first word is kept for its result, and a partial application's holds its counts. */
    if (type == CLOSURE_PAP)
        pointers = 1 + (words[1] >> 32);
    else if (type == CLOSURE_THUNK_SELECTOR)
        pointers = 1;
    else if (!is_function && !is_thunk)
        return true;
    if (steps == CLOSURE_MAX_STEPS)
        return true;
#pragma unroll
    for (int i = CLOSURE_FIELDS_FOLLOWED - 1; i >= 0; i--)
        if ((__u32)i < pointers)
            add_pending(search, is_function ? words[1 + i] : words[2 + i], steps + 1);
    return true;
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
    search->roots[0] = registers->rbx;
    search->roots[1] = registers->r14;
    search->roots[2] = registers->rsi;
    search->roots[3] = registers->rdi;
    __u64 bytes = MIN(stack_end - registers->rbp, CLOSURE_ROOT_WORDS * 8);
    PIN(bytes);
    /* The mask changes nothing, but older verifiers need to see a bound on this very copy. */
    bytes &= 511;
    if (!read_user(search->roots + CLOSURE_ROOT_REGISTERS, bytes, registers->rbp))
        return 0;
    search->heap = RTS_HEAP_USUAL_START;
    /* Something else was there, so the heap's start is unknown, but it is less than its size away. */
    if (!in_heap(search, registers->rbp))
        search->heap = registers->rbp - HEAP_BYTES / 2;
    search->data_start = task->mm->start_data;
    search->data_bytes = task->mm->end_data - search->data_start;
    search->pending_count = search->found = 0;
    /* A bit for each root that is worth a read. Most are not, and a call for each would cost more than the reads. */
    __u64 candidates = 0, own_frames = 0;
    /* As a loop, clang enters it from the middle, which the verifier of Linux 6.1 refuses. */
#pragma unroll
    for (__u32 i = 0; i < CLOSURE_ROOT_REGISTERS + CLOSURE_ROOT_WORDS; i++) {
        /* The verifier follows each way out separately, so there are few. */
        if (i % ROOTS_A_CHECK == 0 && (own_frames >= CLOSURE_OWN_FRAMES || i >= CLOSURE_ROOT_REGISTERS + bytes / 8))
            break;
        __u64 word = search->roots[i];
        candidates |= (may_be_closure(search, word) & is_below(own_frames, CLOSURE_OWN_FRAMES)) << i;
        own_frames += i < CLOSURE_ROOT_REGISTERS ? 0 : is_own(search, word);
    }
    /* C code has its own values in the registers. */
    if (scratch->state.facts.haskell_rsp && registers->rsp != scratch->state.facts.haskell_rsp)
        candidates &= -(1ULL << CLOSURE_ROOT_REGISTERS);
    search->candidates = candidates & ((1ULL << (CLOSURE_ROOT_REGISTERS + bytes / 8)) - 1);
    __u64 reads = is_own(search, registers->rip) ? CLOSURE_READS_IN_OWN_CODE : CLOSURE_MAX_READS;
    for (__u64 i = 0; i < reads && visit_closure(slot); i++)
        continue;
    __u32 found = search->found;
    struct section_header *section =
        found ? section_begin(scratch, CLOSURE_MAX_READS * sizeof(struct closure_head)) : NULL;
    if (section)
        section_commit(scratch, section, SECTION_CLOSURES, 0, registers->rbp, found * sizeof(struct closure_head));
    return 0;
}
