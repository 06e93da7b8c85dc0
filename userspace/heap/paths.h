/*
 * The dominator tree, with the objects that are held through the same classes merged into one path. What a path and
 * those below it hold would be freed with it, except under CLASS_SEVERAL_HOLDERS. That has what no single root holds,
 * each object by the way on which it was first met.
 */
#pragma once

#include "userspace/heap/trace.h"

struct retainer_path {
    uint32_t parent, class;
    uint32_t depth;
    uint32_t shared;                              /* the same path under CLASS_SEVERAL_HOLDERS, once it is needed */
    uint64_t own_bytes, held_bytes, held_objects; /* the last two with all that is below it */
};

struct heap_paths {
    VEC(struct retainer_path) list;
    uint32_t *of_node;
    struct map children, steps; /* both by path and class; a step may fold back into an earlier path */
    const struct heap_class *classes;
};

void heap_paths_init(struct heap_paths *paths, struct heap_graph *graph);
void heap_paths_deinit(struct heap_paths *paths);
bool heap_paths_is_within(const struct heap_paths *paths, uint32_t path, uint32_t ancestor);
/*
 * Fills the analysis's paths, and renumbers those that it already mentions. The objects on tiny paths move up, each to
 * its own class under the nearest holder that is kept, so the sums by class stay exact.
 */
void heap_paths_export(const struct heap_paths *paths, struct heap_analysis *analysis);
