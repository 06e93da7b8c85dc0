/* A view's stacks merged by common prefix: what a flame graph draws. A zeroed tree is empty. */
#pragma once

#include "userspace/profile/view.h"

/* Node 0 is the root, above the processes, and has no frame. As a child or sibling, 0 means none. */
struct call_node {
    uint64_t total, self; /* weights; self is that of the stacks which end here */
    uint32_t frame;
    uint32_t parent; /* always a smaller index */
    uint32_t first_child, next_sibling;
};

struct call_tree {
    VEC(struct call_node) nodes;
    struct map later_children; /* private */
};

enum call_order {
    CALL_ORDER_NAME,
    CALL_ORDER_WEIGHT, /* heaviest first */
};

/* Adds one stack, and gives the node where it ends. */
uint32_t call_tree_add_stack(struct call_tree *tree, const uint32_t *frames, uint32_t depth, uint64_t weight);
/* Adds every sample of the view. */
void call_tree_add(struct call_tree *tree, struct view *view);
/* Orders each node's children. Indices stay as they are; nothing may be added afterwards. */
void call_tree_sort(struct call_tree *tree, const struct view *view, enum call_order order);
/* The same for a tree whose frames are indices into `names`. */
void call_tree_sort_by_name(struct call_tree *tree, const char *const *names);
void call_tree_deinit(struct call_tree *tree);

/*
 * A walk, parents first, that needs no recursion: the node after `node`, or 0 at the end. Without `descend` it skips
 * the node's children. `depth` follows along, from 0 at the root.
 */
uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend, uint32_t *depth);
