/*
 * What tells a page's samples apart besides their stacks: the process, the thread, the owner, a build's tables and any
 * tag. Each is a facet. Samples that agree in all of them share a context. Values go by name, so the two sides of a
 * comparison share theirs.
 */
#pragma once

#include "userspace/formats/flame/graph.h"
#include "userspace/profile/build_costs.h"

/* A build's tables follow these, and then the other tags. */
enum {
    FACET_STATE, /* running Haskell, collecting, waiting for an MVar... */
    FACET_PROCESS,
    FACET_THREAD,
    FACET_CAPABILITY,
    FACET_LABEL,
    FACET_OWNER,
    FACET_FIRST_BUILD_TABLE,
    FACET_FIRST_TAG = FACET_FIRST_BUILD_TABLE + BUILD_TABLE_COUNT,
};

enum context_flag {
    CONTEXT_COMPLETE = 1, /* its stack */
    CONTEXT_GC = 2,
    CONTEXT_INFERRED = 4, /* shifted by a facet's index: its value of that facet */
};

struct facet_value {
    const char *name;
    /* Of an owner. A later sample may tell the view better where it is defined. */
    const struct view *view;
    uint32_t frame;
    struct tint tint; /* of a state */
    int process;      /* of a thread: a value of FACET_PROCESS */
    double share;
};

struct facet {
    const char *key, *title;
    VEC(struct facet_value) values;
    VEC(int) by_context; /* an index into the values, or -1 */
    struct map index;    /* private */
};

/* Zeroed but for `timed`, it is empty. */
struct facets {
    bool timed; /* samples have processes and threads that can be chosen */
    VEC(struct facet) all;
    VEC(uint32_t) flags; /* by context */

    /* Private. */
    VEC(double) shares;
    VEC(bool) in_plugin; /* by node */
    struct strings texts;
    struct map contexts;
    struct buffer text;
};

/* Gives the context of a sample that the graph has put at `node`. */
uint32_t facets_add(struct facets *facets, const struct graph *graph, const struct graph_layer *layer,
                    const struct profile_sample *sample, uint32_t node);
/* After the last sample. Puts each facet's values in order, heaviest first, and drops the lightest of many threads. */
void facets_rank(struct facets *facets);
/* The value of FACET_PROCESS, or -1 for a process without samples. */
int facets_find_process(struct facets *facets, const struct view *view, uint32_t process);
void facets_deinit(struct facets *facets);
