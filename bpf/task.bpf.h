/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding the Haskell threads of the interrupted OS thread, with no symbols: from the registers in Haskell code, and
 * from the runtime's Task for this OS thread in C code, where the registers mean nothing.
 */
#pragma once

#include "bpf/thread.bpf.h"

enum {
    WORDS_SEARCHED_FOR_TASK = 256,
    /* A search of the stack doubles the cost of a sample, and most processes of a build end sooner than this. */
    FIRST_TRY_ON_STACK = 4,
    /* A runtime reserves its heap as it starts: a terabyte, or most of what ulimit -v allows, which is over this. */
    FEWEST_RUNTIME_PAGES = (32 << 20) / PAGE_BYTES,
};

struct task_fields {
    __u64 capability, incall;
};

struct incall_fields {
    __u64 tso, suspended_tso, suspended_capability, status, result, task, previous;
};
_Static_assert(__builtin_offsetof(struct incall_fields, suspended_tso) == RTS_INCALL_SUSPENDED_TSO &&
                   __builtin_offsetof(struct incall_fields, task) == RTS_INCALL_TASK &&
                   __builtin_offsetof(struct incall_fields, previous) == RTS_INCALL_PREVIOUS,
               "mirrors the runtime's InCall");

/* What the C stack has to cover. */
enum c_extent {
    C_TO_HASKELL, /* up to the Haskell code that made the call */
    C_TO_TOP,
};

#define CAPABILITY_FIELD(state, offset) ((state)->capability_words[((offset)-CAPABILITY_COPY_START) / 8])

static __always_inline bool read_capability(struct scratch_state *state, __u64 address)
{
    state->capability = address;
    return !(address & 7) && read_user(state->capability_words, CAPABILITY_COPY_BYTES, address + CAPABILITY_COPY_START);
}

static __always_inline void add_capability(struct scratch *scratch)
{
    scratch->state.met_capability = scratch->state.capability;
    add_section(scratch, SECTION_CAPABILITY, 0, scratch->state.capability, scratch->state.capability_words,
                CAPABILITY_COPY_BYTES);
}

/* A Task proves itself: its InCall points back at it. */
static __always_inline bool read_task(__u64 task, __u32 cap_offset, struct task_fields *fields,
                                      struct incall_fields *incall)
{
    return read_user(fields, sizeof(*fields), task + cap_offset) && !(fields->incall & 7) &&
           read_user(incall, sizeof(*incall), fields->incall) && incall->task == task;
}

/* Remembers `task` if it is this OS thread's. A threaded Task starts with its pthread_t, the thread pointer. */
__noinline int adopt_task(__u32 slot, __u64 task, bool may_be_unthreaded)
{
    struct scratch *scratch = scratch_at(slot);
    __u64 first;
    if (!scratch || (task & 7) || !read_user(&first, sizeof(first), task))
        return false;
    struct scratch_state *state = &scratch->state;
    bool threaded = first == state->thread_pointer && task != first;
    if (!threaded && !(may_be_unthreaded && first == state->capability))
        return false;
    struct task_fields fields;
    struct incall_fields incall;
    for (__u32 offset = RTS_THREADED_TASK_CAP_FIRST; offset <= RTS_THREADED_TASK_CAP_LAST; offset += 8) {
        if (read_task(task, threaded ? offset : 0, &fields, &incall)) {
            state->facts.task = task;
            state->facts.task_cap_offset = threaded ? offset : 0;
            return true;
        }
    }
    return false;
}

static __always_inline bool adopt_running_task(__u32 slot, struct scratch_state *state, __u64 capability)
{
    return read_capability(state, capability) && adopt_task(slot, CAPABILITY_FIELD(state, RTS_CAP_RUNNING_TASK), true);
}

enum task_clue {
    CLUE_TASK,       /* the threaded runtime's thread-local variable, which lies below the thread pointer */
    CLUE_CAPABILITY, /* without threads: a local of hs_main, near the top of the main thread's stack */
};

__noinline int search_words(__u32 slot, __u64 address, __u32 clue)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch || !read_user(scratch->state.searched, sizeof(scratch->state.searched), address))
        return false;
    for (int i = WORDS_A_SEARCH - 1; i >= 0; i--) {
        __u64 word = scratch->state.searched[i];
        /* A stack is full of pointers, and each one tried costs two reads. */
        if (clue == CLUE_CAPABILITY && word % RTS_CAP_ALIGNMENT)
            continue;
        if (clue == CLUE_TASK ? adopt_task(slot, word, false) : adopt_running_task(slot, &scratch->state, word))
            return true;
    }
    return false;
}

static __always_inline bool search_below(__u32 slot, __u64 top, enum task_clue clue)
{
    for (__u64 below = WORDS_A_SEARCH; below <= WORDS_SEARCHED_FOR_TASK; below += WORDS_A_SEARCH)
        if (search_words(slot, top - below * 8, clue))
            return true;
    return false;
}

__noinline int search_task(__u32 slot)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    struct scratch_state *state = &scratch->state;
    if (adopt_running_task(slot, state, state->main_capability))
        return true;
    /* Each wrong guess takes a page fault. A runtime that was told to reserve less is searched once it is known. */
    const struct task_struct *task = bpf_get_current_task_btf();
    if (task->mm->total_vm < FEWEST_RUNTIME_PAGES && !state->facts.layout.header_bytes)
        return false;
    /* Most threads without a Task never get one, so the search thins out. */
    __u32 tries = ++state->facts.samples_without_task;
    if ((tries & (tries - 1)) && tries % 256)
        return false;
    if (adopt_running_task(slot, state, scratch->header.registers.r13 - RTS_CAP_TO_BASEREG))
        return true;
    bool main_thread = state->key.root_tid == state->key.process.root_pid;
    return search_below(slot, state->thread_pointer, CLUE_TASK) ||
           (main_thread && tries >= FIRST_TRY_ON_STACK && search_below(slot, state->c_stack_top, CLUE_CAPABILITY));
}

/* Copies the threads whose safe calls led to `incall`'s callback, and says whether there were any. */
__noinline int copy_outer_threads(__u32 slot, __u64 previous)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    for (int depth = 0; depth < MAX_CALLBACK_DEPTH; depth++) {
        struct incall_fields incall;
        if (!read_user(&incall, sizeof(incall), previous) || !copy_thread(slot, incall.suspended_tso, THREAD_SUSPENDED))
            return depth > 0;
        /* Another thread that happened to run inside the callback was not called by it. */
        if (tso_field(&scratch->state, scratch->state.facts.layout.tso_bound) != previous || !incall.previous)
            return true;
        previous = incall.previous;
    }
    add_stop(scratch, STOP_TOO_DEEP);
    return true;
}

/* Copies the callers of the thread that was entered last, if it is a callback. */
static __always_inline enum c_extent copy_callers(__u32 slot, struct scratch_state *state)
{
    __u64 incall = tso_field(state, state->facts.layout.tso_bound), previous;
    __u32 id = tso_field(state, state->facts.layout.tso_id);
    if (!incall || id == state->facts.plain_thread ||
        !read_user(&previous, sizeof(previous), incall + RTS_INCALL_PREVIOUS))
        return C_TO_HASKELL;
    if (!previous)
        state->facts.plain_thread = id;
    return previous && copy_outer_threads(slot, previous) ? C_TO_TOP : C_TO_HASKELL;
}

/* Costs no read. Sp may dip into the words reserved below SpLim, and no chunk reaches 1 GB. */
static __always_inline bool registers_look_haskell(__u64 sp, __u64 hp, __u64 base, __u64 sp_lim)
{
    return !((sp | hp | base | sp_lim) & 7) && sp - (sp_lim - RTS_STACK_RESERVED_BYTES) < (1 << 30) && base >= 0x10000;
}

/* Enters the running thread and gives its TSO, if the registers are Haskell's and this OS thread's. */
static __always_inline __u64 prove_registers(__u32 slot, struct scratch *scratch)
{
    struct scratch_state *state = &scratch->state;
    const struct user_registers *registers = &scratch->header.registers;
    if (!registers_look_haskell(registers->rbp, registers->r12, registers->r13, registers->r15) ||
        !read_capability(state, registers->r13 - RTS_CAP_TO_BASEREG))
        return 0;
    /* In a safe call r13 is the old capability, which may now run another OS thread's work. */
    __u64 task = CAPABILITY_FIELD(state, RTS_CAP_RUNNING_TASK);
    if (!task || (task != state->facts.task && !adopt_task(slot, task, true)))
        return 0;
    __u64 tso = enter_thread(slot, state, CAPABILITY_FIELD(state, RTS_CAP_CURRENT_TSO));
    return tso && registers->rbp >= state->chunk_start && registers->rbp <= state->chunk_end ? tso : 0;
}

/* Copies whatever threads this OS thread has, when it is in C code. */
static __always_inline enum c_extent copy_threads_of_task(__u32 slot, struct scratch *scratch)
{
    struct scratch_state *state = &scratch->state;
    struct task_fields task;
    struct incall_fields incall;
    if (!state->facts.task && !search_task(slot))
        return C_TO_TOP;
    if (!read_task(state->facts.task, state->facts.task_cap_offset, &task, &incall)) {
        state->facts.task = 0;
        state->facts.samples_without_task = 0;
        return C_TO_TOP;
    }
    if (incall.suspended_tso) {
        state->capability = state->met_capability = incall.suspended_capability;
        return copy_thread(slot, incall.suspended_tso, THREAD_SUSPENDED) ? copy_callers(slot, state) : C_TO_TOP;
    }
    if (read_capability(state, task.capability) && CAPABILITY_FIELD(state, RTS_CAP_RUNNING_TASK) == state->facts.task) {
        add_capability(scratch);
        if (copy_thread(slot, CAPABILITY_FIELD(state, RTS_CAP_CURRENT_TSO), THREAD_RUNNING)) {
            /* The interpreter is called by the scheduler, not from StgRun's frame. */
            bool interpreted = (__u16)tso_field(state, state->facts.layout.tso_what_next) == RTS_NEXT_INTERPRET;
            return copy_callers(slot, state) == C_TO_TOP || interpreted ? C_TO_TOP : C_TO_HASKELL;
        }
        copy_thread(slot, CAPABILITY_FIELD(state, RTS_CAP_RUN_QUEUE_HEAD), THREAD_QUEUED);
    }
    if (incall.previous)
        copy_outer_threads(slot, incall.previous);
    return C_TO_TOP;
}
