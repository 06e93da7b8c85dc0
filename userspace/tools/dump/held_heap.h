/*
 * A copy of a process's whole heap, from which its threads are read once it runs again. Where threads fill much of the
 * heap, that makes a far shorter pause than following each thread's pointers does.
 */
#pragma once

#include "userspace/heap/census.h"
#include "userspace/heap/image.h"

/* Zeroed is unused. It must not move once it is prepared. */
struct held_heap {
    struct heap_image image;
    struct remote remote; /* reads the copy */
};

/* Before a pause, once the census has listed the threads. It stays unused unless it would shorten the pause. */
void held_heap_prepare(struct held_heap *held, struct census *census);
/* In the pause. False if it is unused, or the heap could not be copied. */
MUST_CHECK bool held_heap_take(struct held_heap *held, struct census *census);
void held_heap_deinit(struct held_heap *held);
