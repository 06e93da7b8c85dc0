/* One Haskell thread, copied out of its process: who it is, what it waits for, and its stack. */
#pragma once

#include "bpf/protocol.h"
#include "userspace/heap/waiting.h"
#include "userspace/unwind/stg_walk.h"

/* Zeroed is empty. */
struct thread_copy {
    uint64_t address, capability_address;
    uint32_t id, capability;
    int64_t allocated_bytes; /* negative after setAllocationCounter */
    char label[LABEL_MAX_BYTES + 1];
    struct waiting waiting;
    VEC(struct stg_slice) slices; /* of a running thread, the first is its whole chunk */
    uint64_t *words;              /* behind the slices */
    bool too_deep;
};

/*
 * Of a stack above `stack_bytes` it keeps both ends; 0 copies none. False if no thread is at that address. A stack that
 * cannot be read leaves slices out, which the walker then reports.
 */
MUST_CHECK bool thread_copy_init(struct thread_copy *copy, struct remote *remote, uint64_t address, size_t stack_bytes);
void thread_copy_deinit(struct thread_copy *copy);
/* Whether the thread, which may have run meanwhile, still has the state and the stack that were copied. */
bool thread_copy_is_current(const struct thread_copy *copy, struct remote *remote);
/* Words of a copied stack, from a frame to the end of its slice. Zeroed if there is no such frame. */
struct frame_place {
    const uint64_t *words;
    size_t count;
};

/* Searches from the root, so that it meets a running thread's live frames before its stale words. */
struct frame_place thread_copy_outermost_frame(const struct thread_copy *copy, struct remote *remote,
                                               enum closure_type type);
/* Appends the frames of a thread that is not running, and MARKER_INCOMPLETE unless they reach the root. */
enum walk_end thread_copy_walk(const struct thread_copy *copy, const struct code_lookup *lookup, address_list *frames);
