/*
 * Watches a command, and the GHC programs that it starts, for the moment at which a heap is largest. Only a major
 * collection knows what is live, and the peak may lie between two. So it keeps three copies, for tracing to choose
 * from.
 */
#pragma once

#include "userspace/system/child.h"
#include "userspace/tools/heap/subject.h"

enum peak_moment {
    PEAK_AFTER_COLLECTION, /* the largest heap that a major collection left */
    PEAK_FULLEST,          /* the largest at any time, with its garbage */
    PEAK_STEADY,           /* the last fullest before a burst, which is often the garbage of using a leak up */
    PEAK_MOMENTS,
};

/* Set the first three fields and zero the rest. */
struct peak_watch {
    struct file_table *files;
    uint64_t timeout_ns;
    const struct warnings *warnings;
    VEC(struct watched_program *) programs;
    struct heap_copy copies[PEAK_MOMENTS]; /* one without a subject was never taken */
    uint64_t sizes[PEAK_MOMENTS];
    uint64_t last_copy_ns, next_copy_ns;
    double usual_growth; /* in bytes a nanosecond */
    double usual_leap;   /* the share of a copy that is new since the one before */
    bool fullest_is_steady;
    struct error *failure; /* the latest */
};

/* Returns when the command has ended, and leaves it to be waited for. `signals` are blocked, and are passed on to it.
 */
void peak_watch_run(struct peak_watch *watch, const struct child *command, const sigset_t *signals);
void peak_watch_deinit(struct peak_watch *watch);
