/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A whole sample of the current thread, for any program that has its user registers: sample_begin, then sample_end. */
#pragma once

#include "bpf/closures.bpf.h"
#include "bpf/compiler.bpf.h"
#include "bpf/task.bpf.h"
#include "bpf/totals.bpf.h"
#include "bpf/user.bpf.h"

enum {
    RED_ZONE_BYTES = 128,
    MAX_THREAD_STACK_BYTES = 1 << 30
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct process_key);
    __type(value, struct process_hint);
} hints SEC(".maps");

/* Forgetting an entry costs only a search. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, struct thread_key);
    __type(value, struct thread_facts);
} facts_by_thread SEC(".maps");

/* A perf_event context allows only whole-word reads at fixed offsets. */
static __always_inline void take_registers(struct user_registers *into, const struct pt_regs *from)
{
    const volatile struct pt_regs *r = from;
#define TAKE(name) into->name = r->name
    TAKE(rbx), TAKE(rbp), TAKE(r12), TAKE(r13), TAKE(r14), TAKE(r15), TAKE(rip), TAKE(rsp), TAKE(rax);
    TAKE(rcx), TAKE(rdx), TAKE(rsi), TAKE(rdi), TAKE(r8), TAKE(r9), TAKE(r10), TAKE(r11);
#undef TAKE
}

/* Copies [start, end) of the C stack, page by page if some are absent. */
__noinline int copy_c_stack(__u32 slot, __u64 start, __u64 end)
{
    if (end <= start || copy_section(slot, SECTION_C_STACK, 0, start, end - start))
        return 0;
    __u64 first_page = start & ~(__u64)(PAGE_BYTES - 1);
    for (__u64 offset = 0; offset <= settings.c_stack_bytes && first_page + offset < end; offset += PAGE_BYTES) {
        __u64 from = MAX(first_page + offset, start), to = MIN(first_page + offset + PAGE_BYTES, end);
        copy_section(slot, SECTION_C_STACK, 0, from, to - from);
    }
    return 0;
}

__noinline int words_hold(__u32 slot, __u64 address, __u64 wanted)
{
    struct scratch *scratch = scratch_at(slot);
    bool found = false;
    if (scratch && read_user(scratch->state.searched, sizeof(scratch->state.searched), address))
        for (int i = 0; i < WORDS_A_SEARCH && !found; i++)
            found = scratch->state.searched[i] == wanted;
    return found;
}

/* Whether no C function has a frame below StgRun's: its return address then follows a call of its first bytes. */
__noinline int is_haskell_rsp(__u32 slot, __u64 rsp, __u64 top)
{
    const __u64 prologue = 0x48e0894830ec8348; /* sub $48, %rsp; mov %rsp, %rax; sub ... */
    __u64 place = rsp + RTS_STG_RUN_RETURN_ADDRESS, return_address, code;
    __s32 distance;
    if (!read_user(&return_address, sizeof(return_address), place) ||
        !read_user(&distance, sizeof(distance), return_address - sizeof(distance)) ||
        !read_user(&code, sizeof(code), return_address + distance) || code != prologue)
        return false;
    /* An earlier, deeper call may have left that address behind, in what is now the spill area of the live one. */
    for (__u64 above = 8; above < RTS_STG_RUN_SAVED_REGISTERS && place + above < top; above += WORDS_A_SEARCH * 8)
        if (words_hold(slot, place + above, return_address))
            return false;
    return true;
}

__noinline int copy_c_frames(__u32 slot, __u32 extent)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return 0;
    struct thread_facts *facts = &scratch->state.facts;
    __u64 rsp = scratch->header.registers.rsp, top = scratch->state.c_stack_top, end = top;
    /* Each call into Haskell has its own bound thread, and may have been made from another depth. */
    __u32 id = tso_field(&scratch->state, facts->layout.tso_id);
    if (extent == C_TO_HASKELL && tso_field(&scratch->state, facts->layout.tso_bound) && id != facts->bound_thread) {
        facts->bound_thread = id;
        facts->haskell_rsp = facts->highest_haskell_rsp = 0;
    }
    /* The registers alone do not show Haskell code: a C function may have left them as they were. */
    if (extent == C_TO_HASKELL && (scratch->header.flags & RECORD_REGISTERS_PROVEN) &&
        (rsp == facts->haskell_rsp || is_haskell_rsp(slot, rsp, top))) {
        facts->haskell_rsp = rsp;
        facts->highest_haskell_rsp = MAX(facts->highest_haskell_rsp, rsp);
        return 0;
    }
    if (extent == C_TO_HASKELL && rsp <= facts->highest_haskell_rsp)
        end = facts->highest_haskell_rsp;
    else if (extent == C_TO_HASKELL && top - rsp > RTS_STG_RUN_RETURN_ADDRESS)
        end = top - RTS_STG_RUN_RETURN_ADDRESS;
    /* An epilogue's rules may still point at registers that it has popped, in the red zone. */
    return copy_c_stack(slot, rsp - RED_ZONE_BYTES, MIN(end, rsp + settings.c_stack_bytes));
}

/* A thread's control block lies at the top of its stack; the main thread's stack ends at start_stack. */
static __always_inline __u64 c_stack_top(const struct task_struct *task, __u64 rsp)
{
    __u64 thread_top = task->thread.fsbase, main_top = task->mm->start_stack;
    if (task->pid != task->tgid && thread_top - rsp < MAX_THREAD_STACK_BYTES)
        return thread_top;
    /* On any other stack, such as a signal's or a coroutine's, the end is unknown. */
    return main_top - rsp < MAX_THREAD_STACK_BYTES ? main_top + 8 : rsp + 4 * PAGE_BYTES;
}

static __always_inline __u32 slot_of(enum record_source source)
{
    return bpf_get_smp_processor_id() * settings.slots_per_cpu + source;
}

/* Takes this CPU's slot for `source` and starts a record in it. The caller fills in the registers. */
static __always_inline struct scratch *sample_begin(enum record_source source, __u64 weight)
{
    struct scratch *scratch = scratch_at(slot_of(source));
    /* A tick is an interrupt, and only a probe's program can be preempted by another run of itself. */
    if (!scratch || (source != SOURCE_TICK && __sync_val_compare_and_swap(&scratch->state.busy, 0, 1))) {
        count(COUNTER_SLOT_BUSY);
        return NULL;
    }
    scratch->header.bytes = sizeof(scratch->header);
    scratch->header.source = source;
    scratch->header.flags = 0;
    scratch->header.weight = weight;
    scratch->header.time_ns = bpf_ktime_get_ns();
    return scratch;
}

static __always_inline void sample_abandon(struct scratch *scratch)
{
    scratch->state.busy = 0;
}

static __always_inline void submit(struct scratch *scratch)
{
    __u64 bytes = scratch->header.bytes;
    PIN(bytes);
    __u64 wakeup = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) + bytes >= settings.wakeup_bytes ? BPF_RB_FORCE_WAKEUP
                                                                                                : BPF_RB_NO_WAKEUP;
    if (bytes > settings.record_bytes || bpf_ringbuf_output(&ring, &scratch->header, bytes, wakeup))
        count(COUNTER_RING_FULL);
}

/* Copies the Haskell threads and the C stack. False if the process is ignored and shows no sign of Haskell. */
static __always_inline bool copy_user_state(__u32 slot, struct scratch *scratch, bool ignored)
{
    enum c_extent extent;
    scratch->state.compiler.stack_start = scratch->state.compiler.stack_end = 0;
    __u64 tso = prove_registers(slot, scratch);
    if (tso) {
        scratch->header.flags |= RECORD_REGISTERS_PROVEN;
        add_capability(scratch);
        if (!settings.without_closures && scratch->state.closures.own_code != OWN_CODE_NONE)
            copy_closures(slot, scratch->state.chunk_end);
        copy_entered_thread(slot, tso, THREAD_RUNNING, scratch->header.registers.rbp);
        extent = copy_callers(slot, &scratch->state);
    } else if (ignored) {
        return false;
    } else {
        extent = copy_threads_of_task(slot, scratch);
    }
    copy_c_frames(slot, extent);
    if (!settings.without_build_tags && scratch->state.is_compiler)
        add_compiler_clues(slot, scratch);
    return true;
}

/* Many runs of ghc are over before userspace has heard of them. */
static __always_inline bool is_named_like_ghc(void)
{
    char name[4];
    return !bpf_get_current_comm(name, sizeof(name)) && name[0] == 'g' && name[1] == 'h' && name[2] == 'c';
}

static __always_inline void recall_thread(struct scratch_state *state, const struct thread_key *key)
{
    const struct process_hint *hint = bpf_map_lookup_elem(&hints, &key->process);
    const struct thread_facts *facts = bpf_map_lookup_elem(&facts_by_thread, key);
    state->key = *key;
    state->uses = 0;
    state->remembered_capability = 0;
    state->root.thread = 0;
    if (facts)
        state->facts = *facts;
    else
        __builtin_memset(&state->facts, 0, sizeof(state->facts));
    if (hint && hint->has_layout)
        state->facts.layout = hint->layout;
    state->stored_facts = state->facts;
    state->main_capability = hint ? hint->main_capability : 0;
    state->ignored = hint && hint->ignored;
    state->closures.own_code = hint ? hint->own_code : OWN_CODE_ANYWHERE;
    state->closures.own_start = hint ? hint->own_start : 0;
    state->closures.own_bytes = hint && hint->own_code == OWN_CODE_IN_RANGE ? hint->own_bytes : 0;
    state->is_compiler = hint ? hint->is_compiler : is_named_like_ghc();
    /* A hint is worth having at once. */
    if (!hint)
        state->uses = USES_A_LOOKUP;
}

/* Completes the record, sends it, and frees the slot. */
__noinline int sample_end(__u32 source)
{
    __u32 slot = slot_of(source);
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return 0;
    struct scratch_state *state = &scratch->state;
    struct record_header *header = &scratch->header;
    const struct task_struct *task = bpf_get_current_task_btf();
    header->key = process_key_of(task);
    header->pid =
        settings.pid_namespace ? visible_pid((__u64)BPF_CORE_READ(task, group_leader, thread_pid)) : task->tgid;
    header->tid = settings.pid_namespace ? visible_pid((__u64)BPF_CORE_READ(task, thread_pid)) : task->pid;
    if (settings.only_uid && !is_allowed_user())
        header->pid = 0;

    struct thread_key key = {header->key, (__u32)task->pid};
    if (!same_words(&key, &state->key, sizeof(key)) || ++state->uses >= USES_A_LOOKUP)
        recall_thread(state, &key);
    bool kept = header->pid && !state->ignored;
    /* During an exec the registers are the old program's, and the memory soon the new one's. */
    /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): the loader picks a case of the macro's switch */
    if (!task->mm || BPF_CORE_READ_BITFIELD(task, in_execve) || (task->flags & PF_EXITING)) {
        header->flags |= RECORD_NO_USER_STATE;
    } else if (header->pid) {
        state->thread_pointer = task->thread.fsbase;
        state->c_stack_top = c_stack_top(task, header->registers.rsp);
        state->met_capability = 0;
        kept = copy_user_state(slot, scratch, state->ignored);
        if (state->met_capability && state->met_capability != state->remembered_capability &&
            remember_capability(state->met_capability))
            state->remembered_capability = state->met_capability;
        if (kept && !same_words(&state->facts, &state->stored_facts, sizeof(state->facts))) {
            bpf_map_update_elem(&facts_by_thread, &state->key, &state->facts, BPF_ANY);
            state->stored_facts = state->facts;
        }
    }
    if (kept)
        submit(scratch);
    else if (source == SOURCE_TICK)
        count(COUNTER_OTHER_TICKS);
    sample_abandon(scratch);
    return 0;
}
