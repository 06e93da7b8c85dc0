/* Counting events over a command and its children with perf_event_open, under the names that perf gives them. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

#define COUNTERS_DEFAULT "cycles,instructions"
#define COUNTERS_OF_PERF_FLAG "cycles,instructions,cache-misses,branches,branch-misses"

enum {
    COUNTERS_MAX = 64
};

struct perf_counter {
    char name[48]; /* gains ":u" if the kernel lets this user count only outside it */
    uint32_t type;
    uint64_t config;
    bool user_only, kernel_only;
    int fd;
    const char *absence; /* "not supported" or "not permitted", once an open has failed */
    bool scaled, missed; /* in some run it shared the hardware; in some run it never got it */
};

typedef VEC(struct perf_counter) counter_list;

/* Adds the counters of a comma-separated list that are not there yet. On an error it adds none. */
MUST_CHECK struct error *counters_parse(const char *names, counter_list *counters);
/* Counting starts when `pid` next execs. */
void counter_open(struct perf_counter *counter, pid_t pid);
/* Reads and closes the counter. False if it has no value. Clocks are in milliseconds. */
bool counter_finish(struct perf_counter *counter, double *value);
/* Estimates the whole from the part of the time that a multiplexed counter ran. False if it never did. */
bool counter_scale(uint64_t count, uint64_t enabled_ns, uint64_t running_ns, double *value);
