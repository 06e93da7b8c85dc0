/* What the daemon has done since it started, for Prometheus and for its health check. Any thread may use it. */
#pragma once

#include "userspace/profile/summary.h"
#include "userspace/tools/daemon/services.h"

#include <stdatomic.h>

enum push_outcome {
    PUSH_ACCEPTED,
    PUSH_RETRIED,
    PUSH_REJECTED,
    PUSH_EXPIRED,
    PUSH_OUTCOME_COUNT,
};

/* Zeroed is ready. */
struct metrics {
    atomic_uint_fast64_t samples[EVENT_COUNT], lost[LOSS_COUNT];
    atomic_uint_fast64_t judged_samples, named_samples, complete_samples; /* of the first event */
    atomic_uint_fast64_t store_bytes, store_failures, reloads, failed_reloads;
    atomic_uint_fast64_t flushed_ns; /* monotonic */
    atomic_bool store_failing;

    atomic_uint_fast64_t pushes[PUSH_OUTCOME_COUNT], pushed_bytes;
    atomic_uint_fast64_t pushed_until_ns; /* since 1970 */
    atomic_bool pushing, push_failing;

    struct services services;

    /* The sampling thread's own. */
    struct profile *profile; /* holds the chunks that were last counted */
    struct summary *summary;
};

void metrics_deinit(struct metrics *metrics);
/* Counts the samples in chunks on their way to the store. */
void metrics_count(struct metrics *metrics, const uint8_t *bytes, size_t length, bool starts_segment, bool stored);
/* In Prometheus's text format. */
void metrics_print(struct metrics *metrics, FILE *out);
/* What is wrong, or NULL. */
const char *metrics_problem(const struct metrics *metrics);
