#include "userspace/unwind/stack.h"

enum {
    MAX_C_FRAMES = 8192,
    LOWEST_CODE_ADDRESS = 0x10000
};

/* Where a run of C frames ends. */
enum boundary {
    BOUNDARY_NONE, /* the walk is over, for better or worse */
    BOUNDARY_HASKELL,
    BOUNDARY_ANONYMOUS, /* probably Haskell, loaded by the runtime's linker */
    BOUNDARY_INTERPRETER,
};

struct builder {
    struct stack *stack;
    const struct snapshot *snapshot;
    const struct code_lookup *lookup;
    struct c_stack c_stack;
    struct c_frame frame;
    struct unwind_rule rule; /* of `frame` */
    size_t next_thread;
    bool layout_confirmed;
};

/* What the latest run of C frames held. Each position is a length of stack->frames that ends with that frame. */
struct c_summary {
    size_t outermost_gc, scheduler, outermost_rts;
    enum code_role leaf_role;
    bool gc_worker;
};

static void push(struct builder *builder, uint64_t address)
{
    VEC_PUSH(&builder->stack->frames, address);
}

static void note_role(struct builder *builder, struct c_summary *summary)
{
    size_t position = builder->stack->frames.count;
    enum code_role role = builder->rule.role;
    /* Frames beyond the scheduler only led to it. */
    if (summary->scheduler || role == ROLE_OTHER)
        return;
    summary->outermost_rts = position;
    summary->gc_worker |= role == ROLE_GC_WORKER;
    if (role == ROLE_GC || role == ROLE_GC_WORKER)
        summary->outermost_gc = position;
    if (role == ROLE_SCHEDULER)
        summary->scheduler = position;
}

/* Pushes C frames up to Haskell code, whose address it pushes too. */
static enum boundary walk_c(struct builder *builder, struct c_summary *summary)
{
    struct stack *stack = builder->stack;
    *summary = (struct c_summary){0};
    for (int depth = 0; depth < MAX_C_FRAMES; depth++) {
        uint64_t address = c_frame_address(&builder->frame);
        enum code_place place = builder->lookup->find_rule(builder->lookup->context, address, &builder->rule);
        if (place == CODE_UNKNOWN) {
            /* An interrupted instruction is code for certain. A return address that leads nowhere may be anything. */
            if (builder->frame.interrupted)
                push(builder, address < LOWEST_CODE_ADDRESS ? MARKER_UNKNOWN : address);
            stack->end = WALK_NO_FILE;
            return BOUNDARY_NONE;
        }
        if (place == CODE_IN_FILE && builder->rule.role == ROLE_INTERPRETER) {
            push(builder, MARKER_BYTECODE);
            return BOUNDARY_INTERPRETER;
        }
        push(builder, address);
        if (place == CODE_ANONYMOUS || builder->rule.kind == UNWIND_HASKELL)
            return place == CODE_ANONYMOUS ? BOUNDARY_ANONYMOUS : BOUNDARY_HASKELL;
        note_role(builder, summary);
        if (!depth)
            summary->leaf_role = builder->rule.role;
        if (builder->rule.kind == UNWIND_OUTERMOST)
            return BOUNDARY_NONE;
        stack->end = c_step(&builder->c_stack, &builder->rule, &builder->frame);
        if (stack->end != WALK_COMPLETE || !builder->frame.registers[UNWIND_RIP])
            return BOUNDARY_NONE;
    }
    stack->end = WALK_TOO_DEEP;
    return BOUNDARY_NONE;
}

/* The thread whose code made this run of C frames. Beyond a scheduler, that is not the one that it is running. */
static const struct snapshot_thread *take_thread(struct builder *builder, bool beyond_scheduler)
{
    while (builder->next_thread < builder->snapshot->thread_count) {
        const struct snapshot_thread *thread = &builder->snapshot->threads[builder->next_thread++];
        if (thread->role == THREAD_SUSPENDED || (thread->role == THREAD_RUNNING && !beyond_scheduler))
            return thread;
    }
    return NULL;
}

static enum walk_end walk_thread(struct builder *builder, const struct snapshot_thread *thread, enum boundary boundary)
{
    if (!builder->layout_confirmed)
        return WALK_UNKNOWN_RUNTIME;
    if (!thread->slice_count)
        return WALK_UNREADABLE;
    const struct stg_slice *slices = &builder->snapshot->slices.items[thread->first_slice];
    uint64_t sp = slices->saved_sp;
    size_t max_skip = boundary == BOUNDARY_INTERPRETER ? STG_SKIP_INTERPRETED : STG_SKIP_STOPPED;
    if (thread->role == THREAD_RUNNING && boundary != BOUNDARY_INTERPRETER) {
        if (!c_frame_knows(&builder->frame, UNWIND_RBP))
            return WALK_C_STACK_CUT;
        uint64_t rbp = builder->frame.registers[UNWIND_RBP];
        /* Haskell code has Sp outside the chunk only while it changes chunks or threads, when the saved one holds. */
        if (rbp - slices->address <= slices->count * 8 || boundary == BOUNDARY_ANONYMOUS) {
            sp = rbp;
            max_skip = STG_SKIP_RUNNING;
        }
    }
    enum walk_end end = stg_walk(slices, thread->slice_count, sp, max_skip, builder->lookup, &builder->stack->frames);
    return end == WALK_UNREADABLE && thread->too_deep ? WALK_TOO_DEEP : end;
}

/* Goes on from a boundary to the root: a Haskell stack, and for a callback the C and Haskell frames that called it. */
static void walk_callers(struct builder *builder, enum boundary boundary, struct c_summary summary)
{
    struct stack *stack = builder->stack;
    while (boundary != BOUNDARY_NONE) {
        const struct snapshot_thread *thread = take_thread(builder, summary.scheduler);
        if (!thread) {
            stack->end = boundary == BOUNDARY_ANONYMOUS ? WALK_NO_UNWIND_RULE
                         : builder->layout_confirmed    ? WALK_NO_THREAD
                                                        : WALK_UNKNOWN_RUNTIME;
            return;
        }
        if (!stack->thread)
            stack->first_stg_frame = stack->frames.count;
        stack->end = walk_thread(builder, thread, boundary);
        if (!stack->thread && builder->layout_confirmed)
            stack->thread = thread;
        if (stack->end == WALK_COMPLETE && thread->too_deep)
            stack->end = WALK_TOO_DEEP;
        if (stack->end != WALK_COMPLETE || builder->next_thread == builder->snapshot->thread_count)
            return;
        stack->end = boundary == BOUNDARY_INTERPRETER
                         ? c_step(&builder->c_stack, &builder->rule, &builder->frame)
                         : c_step_over_stg_run(&builder->c_stack, builder->lookup, &builder->frame);
        if (stack->end != WALK_COMPLETE)
            return;
        boundary = walk_c(builder, &summary);
    }
}

/* Puts [gc] above the collector's frames, and the stack that began the collection above that. */
static void finish_collection(struct builder *builder, enum boundary boundary, const struct c_summary *summary)
{
    struct stack *stack = builder->stack;
    /* Frames beyond the collector's outermost prove that it is the outermost. */
    bool whole = stack->end == WALK_COMPLETE || stack->frames.count > summary->outermost_rts || summary->scheduler;
    enum walk_end end = whole ? WALK_COMPLETE : stack->end;
    uint64_t haskell_caller = stack->frames.items[stack->frames.count - 1];
    stack->frames.count = summary->outermost_gc;
    push(builder, MARKER_GC);
    size_t own_count = stack->frames.count;
    const struct snapshot_thread *queued = builder->snapshot->thread_count ? builder->snapshot->threads : NULL;
    stack->end = WALK_COMPLETE;
    if (whole && boundary != BOUNDARY_NONE && !summary->scheduler) {
        /* performGC, a safe call. */
        push(builder, haskell_caller);
        walk_callers(builder, boundary, *summary);
    } else if (whole && queued && queued->role == THREAD_QUEUED) {
        stack->end = walk_thread(builder, queued, BOUNDARY_HASKELL);
    }
    if (stack->end != WALK_COMPLETE && stack->frames.count > own_count)
        push(builder, MARKER_INCOMPLETE);
    stack->caller_count = stack->frames.count - own_count;
    stack->end = end;
    stack->activity = ACTIVITY_GC;
    stack->gc_worker = summary->gc_worker;
    stack->thread = NULL;
}

/*
 * The scheduler allocates with a thread current only to give it a new stack chunk. That thread has stopped, so its
 * saved Sp holds, and its stack says who needs the chunk.
 */
static bool walk_overflowed_thread(struct builder *builder)
{
    const struct snapshot *snapshot = builder->snapshot;
    struct stack *stack = builder->stack;
    if (!snapshot->allocation || !builder->layout_confirmed || !snapshot->thread_count ||
        snapshot->threads[0].role != THREAD_RUNNING)
        return false;
    struct snapshot_thread stopped = snapshot->threads[0];
    stopped.role = THREAD_QUEUED;
    stack->frames.count = 0;
    stack->end = walk_thread(builder, &stopped, BOUNDARY_HASKELL);
    stack->thread = snapshot->threads;
    stack->activity = ACTIVITY_HASKELL;
    stack->overflowed = true;
    return true;
}

static void walk_user(struct builder *builder)
{
    struct stack *stack = builder->stack;
    size_t kernel_count = stack->frames.count;
    struct c_summary summary;
    enum boundary boundary = walk_c(builder, &summary);
    if (summary.outermost_gc) {
        finish_collection(builder, boundary, &summary);
        return;
    }
    bool at_leaf = stack->frames.count == kernel_count + 1;
    /* Only the scheduler calls StgRun, whose large frame is not copied when the registers are Haskell's. */
    bool scheduling = summary.scheduler || summary.leaf_role == ROLE_STG_RUN;
    if (boundary == BOUNDARY_NONE && summary.outermost_rts && (scheduling || stack->end == WALK_COMPLETE)) {
        if (walk_overflowed_thread(builder))
            return;
        /* The runtime's own work. How the C library got it started says nothing. */
        stack->frames.count = summary.outermost_rts;
        push(builder, MARKER_RTS);
        stack->end = WALK_COMPLETE;
        stack->activity = ACTIVITY_RTS;
        return;
    }
    walk_callers(builder, boundary, summary);
    bool proven = builder->snapshot->header->flags & RECORD_REGISTERS_PROVEN;
    if (at_leaf && (boundary == BOUNDARY_HASKELL || boundary == BOUNDARY_INTERPRETER ||
                    (proven && (boundary == BOUNDARY_ANONYMOUS || stack->end == WALK_NO_FILE))))
        stack->activity = ACTIVITY_HASKELL;
    else if (summary.leaf_role != ROLE_OTHER)
        stack->activity = ACTIVITY_RTS;
}

void stack_build(struct stack *stack, const struct snapshot *snapshot, bool layout_confirmed,
                 const struct code_lookup *lookup)
{
    *stack = (struct stack){.frames = stack->frames, .activity = ACTIVITY_C, .end = WALK_COMPLETE};
    stack->frames.count = 0;
    struct builder builder = {.stack = stack,
                              .snapshot = snapshot,
                              .lookup = lookup,
                              .c_stack = {snapshot->c_runs.items, snapshot->c_runs.count},
                              .frame = c_frame_innermost(&snapshot->header->registers),
                              .layout_confirmed = layout_confirmed};
    builder.frame.known &= ~snapshot->unknown_registers;
    for (size_t i = 0; i < snapshot->kernel_frame_count; i++)
        if ((int64_t)snapshot->kernel_frames[i] < 0)
            push(&builder, snapshot->kernel_frames[i] - (i > 0));
    if (!(snapshot->header->flags & RECORD_NO_USER_STATE))
        walk_user(&builder);
    if ((snapshot->header->flags & RECORD_IN_KERNEL) && stack->activity != ACTIVITY_GC)
        stack->activity = ACTIVITY_KERNEL;
    if (stack->end != WALK_COMPLETE)
        push(&builder, MARKER_INCOMPLETE);
    if (!stack->frames.count)
        push(&builder, MARKER_UNKNOWN);
}

void stack_deinit(struct stack *stack)
{
    VEC_DEINIT(&stack->frames);
}
