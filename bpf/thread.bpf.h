/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copying one Haskell thread: its TSO, its label, and slices of its stack's chunks. */
#pragma once

#include "bpf/record.bpf.h"

enum {
    MAX_CHUNKS = MAX_STACK_BYTES / STACK_BYTES_PER_CHUNK_FOLLOWED
};

static __always_inline __u64 tso_field(const struct scratch_state *state, __u16 offset)
{
    return state->tso_words[(offset / 8) & 31];
}

static __always_inline bool has_type(__u64 info, enum closure_type wanted)
{
    __u32 type;
    return read_user(&type, sizeof(type), info + RTS_INFO_TYPE) && type == wanted;
}

/* Like has_type, for the types that have one info table a process. */
static __always_inline bool is_known_info(__u64 info, enum closure_type wanted, __u64 *known)
{
    if (!*known && has_type(info, wanted))
        *known = info;
    return *known && info == *known;
}

/* While a collection runs, a moved object's header is its new address plus one, which lies in the same heap. */
static __always_inline bool is_forwarded(__u64 header, __u64 object)
{
    return (header & 7) == 1 && !((header ^ object) >> RTS_HEAP_ADDRESS_BITS);
}

/* Reads the head of an object into `words`, from where the collector moved it if it has. */
static __always_inline __u64 read_object(__u64 *words, __u32 bytes, __u64 address)
{
    if ((address & 7) || !read_user(words, bytes, address))
        return 0;
    if (!is_forwarded(words[0], address))
        return address;
    address = words[0] - 1;
    return read_user(words, bytes, address) ? address : 0;
}

/* Makes `address` the current chunk, if it is one. */
__noinline int enter_chunk(__u32 slot, __u64 address)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    struct scratch_state *state = &scratch->state;
    __u64 words[5];
    address = read_object(words, sizeof(words), address);
    if (!address || !is_known_info(words[0], CLOSURE_STACK, &state->facts.stack_info))
        return false;
    bool profiling = state->facts.layout.header_bytes != RTS_PLAIN_HEADER_BYTES;
    __u64 size_words = (__u32)(profiling ? words[3] : words[1]);
    state->chunk = address;
    state->chunk_start = address + state->facts.layout.header_bytes + RTS_STACK_WORDS;
    state->chunk_end = state->chunk_start + size_words * 8;
    state->chunk_saved_sp = profiling ? words[4] : words[2];
    return state->chunk_saved_sp >= state->chunk_start && state->chunk_saved_sp <= state->chunk_end;
}

/* Picks the layout under which the TSO belongs to this capability, and has no label or a real one. */
__noinline int guess_layout(__u32 slot, __u32 index)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch || index >= RTS_LAYOUT_COUNT)
        return false;
    struct scratch_state *state = &scratch->state;
    struct rts_layout layout = *(const struct rts_layout *)&settings.layouts[index];
    if (tso_field(state, layout.tso_cap) != state->capability)
        return false;
    __u64 label = layout.tso_label ? tso_field(state, layout.tso_label) : 0, info;
    if (label && !(read_user(&info, sizeof(info), label) && has_type(info, CLOSURE_ARR_WORDS)))
        return false;
    state->facts.layout = layout;
    return true;
}

/* Reads a TSO and enters its top chunk. Gives its address, or 0 if it is none. Adds nothing to the record. */
static __always_inline __u64 enter_thread(__u32 slot, struct scratch_state *state, __u64 address)
{
    address = read_object(state->tso_words, TSO_COPY_BYTES, address);
    if (!address || !is_known_info(state->tso_words[0], CLOSURE_TSO, &state->facts.tso_info))
        return 0;
    for (__u32 i = 0; i < RTS_LAYOUT_COUNT && !state->facts.layout.header_bytes; i++)
        guess_layout(slot, i);
    if (!state->facts.layout.header_bytes || !enter_chunk(slot, tso_field(state, state->facts.layout.tso_stackobj)))
        return 0;
    return address;
}

static __always_inline __u64 deep_end_bytes(void)
{
    return settings.stack_bytes / 8;
}

/*
 * Skips the middle of a very deep stack. A thread keeps its last chunk, which is too large to move, unless it returns
 * almost to its root and then needs a frame larger than a chunk; the runtime empties the chunk then.
 */
static __always_inline bool enter_known_root(__u32 slot, struct scratch_state *state)
{
    __u64 last_word;
    if (!state->eliding || !state->root.wanted)
        return false;
    state->root.wanted = false;
    return enter_chunk(slot, state->root.chunk) && state->chunk_end - state->chunk_saved_sp >= deep_end_bytes() &&
           read_user(&last_word, sizeof(last_word), state->chunk_end - 8) && last_word == state->facts.stop_info;
}

enum step {
    STEP_NEXT,
    STEP_DONE,
    STEP_FAILED
};

/* Copies what the budget allows of the current chunk from `sp` on, and enters the next chunk. */
__noinline int step_chunk(__u32 slot, __u64 sp)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return STEP_FAILED;
    struct scratch_state *state = &scratch->state;
    __u64 end = state->chunk_end, link;
    bool is_copied = false;
    if (!state->eliding) {
        /* Stopping a little short of the end would save nothing, as the bottom is copied anyway. */
        state->eliding = end - sp > state->budget_bytes + deep_end_bytes() / 2;
        __u64 bytes = state->eliding ? state->budget_bytes : end - sp;
        if (!copy_section(slot, SECTION_SLICE, state->eliding ? SLICE_CUT : 0, sp, bytes))
            return STEP_FAILED;
        state->budget_bytes -= MIN(bytes, state->budget_bytes);
        sp += bytes;
        is_copied = !state->eliding && bytes && bytes % 8 == 0;
    }
    state->before_last = state->last;
    state->last = (struct span){sp, end};

    /* A chunk's last word is the next chunk, or else part of the stop frame. */
    const __u64 *copied = is_copied ? record_words(scratch, scratch->header.bytes - 8) : NULL;
    if (copied)
        link = *copied;
    else if (!read_user(&link, sizeof(link), end - 8))
        return STEP_FAILED;
    if (link == state->facts.stop_info)
        return STEP_DONE;
    if (enter_known_root(slot, state) || enter_chunk(slot, link))
        return STEP_NEXT;
    if (!state->facts.stop_info && has_type(link, CLOSURE_STOP_FRAME))
        state->facts.stop_info = link;
    return STEP_DONE;
}

static __always_inline bool copy_bottom(__u32 slot, const struct scratch_state *state)
{
    __u64 last = MIN(state->last.end - state->last.start, deep_end_bytes());
    __u64 before = MIN(state->before_last.end - state->before_last.start, deep_end_bytes() - last);
    /* A few words could all lie inside one frame. */
    if (before < 512)
        before = 0;
    if (before && !copy_section(slot, SECTION_SLICE, SLICE_AFTER_GAP, state->before_last.end - before, before))
        return false;
    return copy_section(slot, SECTION_SLICE, before ? 0 : SLICE_AFTER_GAP, state->last.end - last, last);
}

static __always_inline void copy_label(__u32 slot, const struct scratch_state *state)
{
    const struct rts_layout *layout = &state->facts.layout;
    __u64 label = layout->tso_label ? tso_field(state, layout->tso_label) : 0, bytes;
    if (label && read_user(&bytes, sizeof(bytes), label + layout->header_bytes))
        copy_section(slot, SECTION_LABEL, 0, label + layout->header_bytes + 8, MIN(bytes, LABEL_MAX_BYTES));
}

/*
 * Under C code a running thread's Sp is saved somewhere on the C stack, where only userspace can find it. Gives the
 * lowest address of the chunk that it could be: the stack has not reached a page that is absent.
 */
static __always_inline __u64 lowest_sp(const struct scratch_state *state)
{
    __u64 sp = state->chunk_saved_sp & ~(__u64)(PAGE_BYTES - 1), word;
    for (int i = 0; i < USUAL_CHUNK_BYTES / PAGE_BYTES; i++) {
        if (sp <= state->chunk_start || !read_user(&word, sizeof(word), sp - 8))
            break;
        sp -= PAGE_BYTES;
    }
    return MAX(sp, state->chunk_start);
}

/* Copies the thread that was entered. `sp` is 0 for a running thread whose Sp is unknown. */
__noinline int copy_entered_thread(__u32 slot, __u64 tso, __u32 role, __u64 sp)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    struct scratch_state *state = &scratch->state;
    if (!add_section(scratch, SECTION_THREAD, role, tso, state->tso_words, TSO_COPY_BYTES))
        return false;
    copy_label(slot, state);
    bool is_first = !state->compiler.stack_start;
    if (is_first) {
        state->compiler.stack_start = scratch->header.bytes;
        state->compiler.sp_is_known = sp != 0;
    }

    __u64 whole_bytes = settings.stack_bytes + USUAL_CHUNK_BYTES;
    __u64 total_bytes = (__u64)(__u32)tso_field(state, state->facts.layout.tso_total_stack_words) * 8;
    state->budget_bytes = total_bytes > whole_bytes ? deep_end_bytes() : whole_bytes;
    if (!sp) {
        sp = lowest_sp(state);
        state->budget_bytes += MIN(state->chunk_end - sp, USUAL_CHUNK_BYTES);
    }
    state->eliding = false;
    state->last = (struct span){0, 0};
    __u32 id = tso_field(state, state->facts.layout.tso_id);
    state->root.wanted = id && id == state->root.thread;

    __u32 chunk_limit = settings.stack_bytes / STACK_BYTES_PER_CHUNK_FOLLOWED;
    bool too_deep = total_bytes > (__u64)chunk_limit * USUAL_CHUNK_BYTES;
    int step = step_chunk(slot, sp);
    for (__u32 i = 1; i < chunk_limit && i < MAX_CHUNKS && step == STEP_NEXT; i++) {
        if (too_deep && state->eliding)
            break;
        step = step_chunk(slot, state->chunk_saved_sp);
    }
    if (step == STEP_DONE && state->eliding) {
        state->root.chunk = state->chunk;
        state->root.thread = state->last.end - state->last.start >= USUAL_CHUNK_BYTES / 2 ? id : 0;
        step = copy_bottom(slot, state) ? STEP_DONE : STEP_FAILED;
    }
    if (step != STEP_DONE)
        add_stop(scratch, step == STEP_NEXT ? STOP_TOO_DEEP : STOP_UNREADABLE);
    /* A queued thread's objects are being moved. */
    else if (is_first && role != THREAD_QUEUED)
        state->compiler.stack_end = scratch->header.bytes;
    return true;
}

/* Copies a thread whose Sp is not in a register. */
__noinline int copy_thread(__u32 slot, __u64 address, __u32 role)
{
    struct scratch *scratch = scratch_at(slot);
    __u64 tso = scratch ? enter_thread(slot, &scratch->state, address) : 0;
    return tso && copy_entered_thread(slot, tso, role, role == THREAD_RUNNING ? 0 : scratch->state.chunk_saved_sp);
}
