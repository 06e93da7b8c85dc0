/* Copying the heap of a running process. All that can be is done before the pause. */
#pragma once

#include "userspace/tools/heap/subject.h"

/* It waits up to `timeout_ns` for a collection to end. The copy needs deinitialising after a failure too. */
MUST_CHECK struct error *live_copy_take(struct heap_subject *subject, uint64_t timeout_ns, struct heap_copy *copy);
