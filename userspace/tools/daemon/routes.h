/* What each path of the daemon's server answers. It knows nothing of HTTP's wire. Any thread may call it. */
#pragma once

#include "userspace/tools/daemon/metrics.h"

/* Set the first three fields and zero the rest. */
struct routes {
    const char *directory;
    struct metrics *metrics;
    bool has_allocation;
    atomic_bool stopping, flush_wanted; /* the sampling thread clears the second as it flushes */
    atomic_int waiting, rendering;
};

struct route_request {
    const char *path;
    VEC(struct recording_label) arguments;
};

struct route_answer {
    unsigned status;
    const char *content_type;
};

/* Whether the answer tells what programs do, and so is not for everyone. */
bool routes_gives_profile(const char *path);
struct route_answer routes_answer(struct routes *routes, const struct route_request *request, FILE *body);
