/* Every Haskell thread of a process at one instant, with named stacks. It needs the right to trace, and no BPF. */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/heap/waiting.h"
#include "userspace/profile/profile.h"

struct dump_thread {
    uint32_t id, capability;
    pid_t os_thread;         /* or 0 */
    int64_t allocated_bytes; /* negative if it is not known */
    struct waiting waiting;
    size_t sample; /* in the profile, with its label and stack */
};

/* Zeroed is empty. */
struct dump {
    struct profile *profile;         /* it has one process */
    VEC(struct dump_thread) threads; /* by id */
    uint64_t pauses, longest_pause_ns;
};

struct dump_options {
    pid_t pid;
    uint64_t timeout_ns; /* for a collection to end */
    struct symbolizer_options symbolizer;
};

MUST_CHECK struct error *dump_take(const struct dump_options *options, struct dump *dump);
void dump_deinit(struct dump *dump);
