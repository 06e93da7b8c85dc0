/* What the user asks of the probes: -e alloc, --count and -e pause. Zeroed asks for nothing, and then no probe is used.
 */
#pragma once

#include "bpf/alloc_protocol.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    ALLOC_DEFAULT_INTERVAL_BYTES = 1 << 20,
    ALLOC_MIN_INTERVAL_BYTES = 32 << 10,
    ALLOC_MAX_INTERVAL_BYTES = 1 << 30,
    ALLOC_DEFAULT_BUDGET_PERCENT = 10,
};

struct alloc_options {
    bool bytes;            /* -e alloc */
    bool pauses;           /* -e pause */
    bool no_watchpoints;   /* sample with probes alone, as on a machine without any */
    uint64_t every_bytes;  /* or 0 */
    double budget_percent; /* or 0 */
    const char *counted[ALLOC_MAX_COUNTED];
    size_t counted_count;
};

static inline uint64_t alloc_interval_bytes(const struct alloc_options *options)
{
    return options->every_bytes ?: ALLOC_DEFAULT_INTERVAL_BYTES;
}

/* Of the target's CPU time. */
static inline double alloc_budget_share(const struct alloc_options *options)
{
    return (options->budget_percent ?: ALLOC_DEFAULT_BUDGET_PERCENT) / 100;
}

static inline bool alloc_is_unbudgeted(const struct alloc_options *options)
{
    return options->budget_percent >= 100;
}

/* Whether, without watchpoints, each block is probed. Only the user may choose the cheap way, which can be far out. */
static inline bool alloc_may_probe_each_block(const struct alloc_options *options)
{
    return options->bytes && (options->every_bytes || !options->no_watchpoints);
}

static inline bool alloc_uses_probes(const struct alloc_options *options)
{
    return options->bytes || options->counted_count || options->pauses;
}
