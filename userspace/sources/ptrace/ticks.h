/*
 * One tick of the ptrace sampler: each thread that is running is held, copied and let go. A sample weighs the CPU time
 * that its thread has used since the one before, in whole periods.
 */
#pragma once

#include "base/strings.h"
#include "userspace/sources/ptrace/family.h"
#include "userspace/sources/ptrace/hold.h"

struct pending_sample {
    struct hold hold;
    struct traced_process *process;
    struct traced_thread *thread;
    bool shares_cpu; /* with the sampler, which may thus have just taken it from the thread */
    uint64_t runs;   /* of the thread, before the request */
};

struct ticks {
    struct family *family;
    uint64_t period_ns;
    VEC(struct pending_sample) pending;
    uint64_t dropped; /* periods, for want of room in the queue */
    struct strings warnings;
};

void ticks_deinit(struct ticks *ticks);
/* False if no thread was running. */
bool ticks_take(struct ticks *ticks);
/* Completes the samples of the threads that have stopped since. */
void ticks_serve_pending(struct ticks *ticks);
/* The weight of a sample that is taken now, which may be 0. Adds to `lost_ns` what is too old to be placed by it. */
uint64_t ticks_weigh(struct traced_thread *thread, uint64_t period_ns, uint64_t *lost_ns);
