/*
 * Every pointer that a heap object holds: its pointer fields, and those among a stack's frames, an application's
 * arguments, a thread and a transaction. A weak pointer's key and value are among them. The constants that code refers
 * to are not, as they hang from its info table. Nothing recurses, so the caller decides how a heap is traced.
 */
#pragma once

#include "userspace/heap/closure.h"

struct pointer_visitor {
    void (*visit)(void *context, uint64_t pointer); /* it may be tagged, and is never null; or NULL */
    void *context;
    void (*frame)(void *context, uint64_t address, uint64_t info); /* before each frame's pointers; or NULL */
};

/* False if some could not be read. The stack of a running thread is stale, and gives wrong pointers or false. */
MUST_CHECK bool pointers_each(struct remote *remote, const struct closure *closure, struct pointer_visitor visitor);
/* Those of the frames between two addresses. False unless the last frame ends exactly at `end`. */
MUST_CHECK bool pointers_each_in_frames(struct remote *remote, uint64_t start, uint64_t end,
                                        struct pointer_visitor visitor);
