/*
 * Cuts a profile into push requests that fit Pyroscope's default limits. The same samples always give the same
 * requests, with the same timestamps, by which the server drops one that it already has.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/profile.h"

enum {
    PUSH_MAX_SAMPLES = 16000,
    PUSH_MAX_PLAIN_BYTES = 4 << 20,
    PUSH_MAX_DEPTH = 1000,
};

/* One event of one service, in a span of time. */
struct push_request {
    struct buffer body;
    uint64_t time_ns; /* since 1970 */
    size_t plain_bytes;
};

typedef VEC(struct push_request) push_request_list;

MUST_CHECK struct error *push_requests_make(const struct profile *profile, push_request_list *requests);
void push_requests_deinit(push_request_list *requests);
