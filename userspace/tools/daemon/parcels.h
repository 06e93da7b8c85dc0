/*
 * Cuts a profile into push requests that fit Pyroscope's default limits. The same samples always give the same
 * requests, with the same timestamps, by which the server drops one that it already has.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/profile.h"

enum {
    PARCEL_MAX_SAMPLES = 16000,
    PARCEL_MAX_PLAIN_BYTES = 4 << 20,
    PARCEL_MAX_DEPTH = 1000,
};

/* One event of one service, in a span of time. */
struct parcel {
    struct buffer request;
    uint64_t time_ns; /* since 1970 */
    size_t plain_bytes;
};

typedef VEC(struct parcel) parcel_list;

MUST_CHECK struct error *parcels_make(const struct profile *profile, parcel_list *parcels);
void parcels_deinit(parcel_list *parcels);
