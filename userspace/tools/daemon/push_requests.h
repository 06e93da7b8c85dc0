/*
 * Cuts a profile into push requests that fit Pyroscope's default limits. The same samples always give the same
 * requests, with the same timestamps, by which the server can merge one that it gets twice.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/profile.h"

enum {
    PUSH_MAX_SAMPLES = 16000,
    /* Half of a tenant's burst, which other hosts share. Over the whole burst, labels included, none ever passes. */
    PUSH_MAX_PLAIN_BYTES = 1 << 20,
    PUSH_MAX_DEPTH = 1000,
};

/* One event of one service, in a span of time. */
struct push_request {
    struct buffer body;
    uint64_t time_ns; /* since 1970 */
    uint64_t series;  /* equal for equal labels */
    size_t plain_bytes;
};

typedef VEC(struct push_request) push_request_list;

MUST_CHECK struct error *push_requests_make(const struct profile *profile, push_request_list *requests);
void push_requests_deinit(push_request_list *requests);
