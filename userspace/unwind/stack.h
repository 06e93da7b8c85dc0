/* Makes one stack of a snapshot: kernel, C and Haskell frames joined, from the instruction to the root. */
#pragma once

#include "userspace/unwind/snapshot.h"

/* Zero it once, and reuse it. */
struct stack {
    address_list frames;    /* innermost first; a C caller's address lies inside its call instruction */
    size_t caller_count;    /* during a collection: how many of the last frames are the stack that began it */
    size_t first_stg_frame; /* the index of the innermost frame of `thread`'s stack */
    enum activity activity;
    enum walk_end end;
    const struct snapshot_thread *thread; /* the Haskell thread that the OS thread works for, or NULL */
    bool gc_worker;                       /* it helps with a collection that another OS thread began */
    bool overflowed;                      /* the allocation is of the next chunk of this stack */
};

/* Without `layout_confirmed`, no Haskell thread in the snapshot is trusted. */
void stack_build(struct stack *stack, const struct snapshot *snapshot, bool layout_confirmed,
                 const struct code_lookup *lookup);
void stack_deinit(struct stack *stack);
