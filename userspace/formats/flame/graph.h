/*
 * What the SVG and the HTML page both draw: one call tree over the stacks of one or more views, whose functions are
 * matched by name and sorted into coloured groups.
 */
#pragma once

#include "userspace/formats/flame/palette.h"
#include "userspace/profile/call_tree.h"

struct comparison;

/* A package, a plugin or a part of the runtime. */
struct graph_group {
    const char *name;
    bool plugin, own;
    struct tint tint;
    double self;
};

struct graph_function {
    struct view_frame frame;
    uint32_t group;
    bool own;                                 /* it is the user's code */
    double self;                              /* as a share of its view, summed over the views */
    int64_t gc_balance;                       /* the stacks through it that are collections, less those that are not */
    enum verdict self_verdict, total_verdict; /* in a comparison */
};

/* One event of a profile, or one side of a comparison. */
struct graph_layer {
    struct view *view;
    double scale; /* of its weights */
    bool before;
    VEC(uint32_t) function_of_frame;
};

struct graph {
    VEC(struct graph_layer) layers;
    struct call_tree tree; /* a node's frame is an index into `functions`; its weights are not scaled */
    VEC(struct graph_function) functions;
    VEC(struct graph_group) groups;
    const struct comparison *comparison; /* or NULL */
    bool root_first;                     /* set before adding samples, to undo a query's inversion */

    /* Private. */
    struct strings names;
    struct map function_index, group_index;
    VEC(uint32_t) stack;
};

/* The groups that every graph has. */
enum {
    GRAPH_GROUP_GC,
    GRAPH_GROUP_RUNTIME,
    GRAPH_GROUP_STRUCTURE,
};

/* A frame of a sample's stack. Either may be RECORDING_NONE. */
struct graph_frame {
    uint32_t function, location;
};

/* Where a sample ended up. */
struct graph_place {
    uint32_t node;
    struct graph_frame leaf, own; /* the second is the innermost of the user's code */
};

/* A zeroed graph is empty. Views must outlive it. */
void graph_add_view(struct graph *graph, struct view *view);
/* Layer 0 is BEFORE and layer 1 is AFTER. */
void graph_add_comparison(struct graph *graph, const struct comparison *comparison);
struct graph_place graph_add_sample(struct graph *graph, struct graph_layer *layer,
                                    const struct profile_sample *sample);
/* Fills `groups`, after the last sample. */
void graph_colour(struct graph *graph);
void graph_deinit(struct graph *graph);

/* The name without its module, and with any '~'. The caller frees it. */
char *graph_short_name(const struct view_frame *frame);
/* From -3 to 3, the same throughout a module. */
int graph_shade(const struct view_frame *frame);
/* Whether the frame stands for frames that are missing. */
bool graph_is_gap(const struct view_frame *frame);
/* Whether it is a marker that says why a thread is not running. */
bool graph_is_wait(const char *name);
/* Why the name needs care, or "". */
const char *graph_remark(const struct view_frame *frame);
/* "file:line", "file" or "". The caller frees it. */
char *graph_source(const char *file, uint32_t line);
