/* Sends one push request with libcurl. One thread uses it at a time. */
#pragma once

#include "userspace/tools/daemon/config.h"
#include "userspace/tools/daemon/metrics.h"

struct push_client;

struct push_result {
    enum push_outcome outcome; /* never PUSH_EXPIRED */
    uint64_t retry_after_ns;   /* as the server asked, or 0 */
    char reason[320];          /* unless it was accepted */
};

/* A request gives up once the monotonic clock passes `*abort_ns`, if that is not 0. */
MUST_CHECK struct error *push_client_create(const struct config *config, const atomic_uint_fast64_t *abort_ns,
                                            struct push_client **client);
/* Accepts NULL. */
void push_client_destroy(struct push_client *client);
struct push_result push_client_send(struct push_client *client, const struct buffer *request);
