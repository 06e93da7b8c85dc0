/* Sends one push request with libcurl. One thread uses it at a time. */
#pragma once

#include "userspace/tools/daemon/config.h"
#include "userspace/tools/daemon/metrics.h"

struct courier;

struct delivery {
    enum push_outcome outcome; /* never PUSH_EXPIRED */
    uint64_t retry_after_ns;   /* as the server asked, or 0 */
    char reason[320];          /* unless it was accepted */
};

/* A request gives up once the monotonic clock passes `*abort_ns`, if that is not 0. */
MUST_CHECK struct error *courier_create(const struct config *config, const atomic_uint_fast64_t *abort_ns,
                                        struct courier **courier);
/* Accepts NULL. */
void courier_destroy(struct courier *courier);
struct delivery courier_send(struct courier *courier, const struct buffer *request);
