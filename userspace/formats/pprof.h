/* Profiles in pprof's format: gzipped protobuf, with a value for each recorded event. */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/query.h"

struct pprof_options {
    bool thread_labels; /* label samples with their pid, their threads and their tags */
    bool origin_labels; /* and with what origin.h gives */
    bool one_event;     /* only the query's event: the values are samples, then cpu, alloc_space, wall or calls */
    uint32_t max_depth; /* a deeper stack keeps both its ends, with [elided] between; 0 for no limit */
    /* Only these samples, as indices into profile->samples: a slice of a view's, say. NULL for all. */
    const uint32_t *samples;
    size_t sample_count;
    uint64_t time_ns, duration_ns; /* the profile's stamp; 0 for the span that the query selects */
};

/* Appends to `gzipped`. `plain_bytes`, which may be NULL, gets the size before compression. */
MUST_CHECK struct error *pprof_encode(const struct profile *profile, const struct query *query,
                                      const struct pprof_options *options, struct buffer *gzipped, size_t *plain_bytes);
/* Every event, with labels. */
MUST_CHECK struct error *pprof_render(const struct profile *profile, const struct query *query, FILE *out);
