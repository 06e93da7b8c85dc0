/*
 * The dominator tree of a graph: for each node, the nearest one through which every path from the root passes. It is
 * Semi-NCA without recursion, in O((nodes + edges) log nodes), and needs 8 bytes a node beside the graph.
 */
#pragma once

#include "base/vec.h"

/* Nodes are numbered as a depth-first search from node 0 first meets them. Zeroed is empty. */
struct flow_graph {
    VEC(uint32_t) parents;      /* in that search */
    VEC(uint32_t) earliest;     /* the lowest node with an edge to each, which is all that matters of the lower ones */
    VEC(uint64_t) upward_edges; /* those from a higher node: the target in the high half, and the source in the low */
};

void flow_graph_deinit(struct flow_graph *graph);

static inline uint32_t flow_graph_add_node(struct flow_graph *graph, uint32_t parent)
{
    VEC_PUSH(&graph->parents, parent);
    VEC_PUSH(&graph->earliest, parent);
    return (uint32_t)graph->parents.count - 1;
}

/* Any edge but the one by which its target was first met. */
static inline void flow_graph_add_edge(struct flow_graph *graph, uint32_t from, uint32_t to)
{
    uint32_t *earliest = &graph->earliest.items[to];
    if (from <= to)
        *earliest = MIN(*earliest, from);
    else if (*earliest)
        VEC_PUSH(&graph->upward_edges, (uint64_t)to << 32 | from);
}

/* Gives each node's immediate dominator, which the caller frees. Of the graph, only the parents are left. */
uint32_t *dominators_find(struct flow_graph *graph);
