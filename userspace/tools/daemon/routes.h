/* What each path of the daemon's server answers. It knows nothing of HTTP's wire. Any thread may call it. */
#pragma once

#include "userspace/tools/daemon/metrics.h"
#include "userspace/tools/daemon/scrapes.h"

/* Set the first four fields and zero the rest. */
struct routes {
    const char *directory;
    struct metrics *metrics;
    struct scrapes *scrapes;
    bool has_allocation;
    atomic_bool stopping;
    /* Monotonic. The sampling thread flushes once it has the samples up to the first, and then sets the second. */
    atomic_uint_fast64_t wanted_ns, stored_ns;
    atomic_int waiting, rendering;
};

struct route_request {
    const char *path;
    const char *client, *agent; /* its address without the port, and its User-Agent or "" */
    VEC(struct recording_label) arguments;
};

struct route_answer {
    unsigned status;
    const char *content_type;
};

/* Whether the answer tells what programs do, and so is not for everyone. */
bool routes_gives_profile(const char *path);
struct route_answer routes_answer(struct routes *routes, const struct route_request *request, FILE *body);
