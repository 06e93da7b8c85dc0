#include "userspace/heap/dominators.h"

#include "base/sort.h"

void flow_graph_deinit(struct flow_graph *graph)
{
    VEC_DEINIT(&graph->parents);
    VEC_DEINIT(&graph->earliest);
    VEC_DEINIT(&graph->upward_edges);
}

/* The lowest semidominator among `node` and those of its ancestors that are above `limit`. It halves the way there. */
static uint32_t lowest_above(uint32_t *ancestors, uint32_t *lowest, uint32_t node, uint32_t limit)
{
    uint32_t found = UINT32_MAX;
    for (; node > limit; node = ancestors[node]) {
        uint32_t next = ancestors[node];
        if (next > limit) {
            lowest[node] = MIN(lowest[node], lowest[next]);
            ancestors[node] = ancestors[next];
        }
        found = MIN(found, lowest[node]);
    }
    return found;
}

static void find_semidominators(struct flow_graph *graph, uint32_t *ancestors, uint32_t *lowest)
{
    uint32_t *semi = graph->earliest.items;
    const uint64_t *edges = graph->upward_edges.items;
    size_t left = graph->upward_edges.count;
    for (uint32_t node = (uint32_t)graph->parents.count; node-- > 1;) {
        for (; left && edges[left - 1] >> 32 == node; left--) {
            uint32_t found = lowest_above(ancestors, lowest, (uint32_t)edges[left - 1], node);
            semi[node] = MIN(semi[node], found);
        }
        lowest[node] = semi[node];
        ancestors[node] = graph->parents.items[node];
    }
}

/*
 * A node's dominator is the nearest one of its parent's that is no higher than its semidominator. Climbing there step
 * by step is quadratic for a long list whose elements are also in a map, so each node has a jump too, of a length that
 * makes any climb logarithmic. A node's depth takes the place of its semidominator.
 */
static void climb_to_dominators(struct flow_graph *graph, uint32_t *dominators, uint32_t *jumps)
{
    uint32_t *depths = graph->earliest.items;
    dominators[0] = jumps[0] = depths[0] = 0;
    for (uint32_t node = 1; node < graph->parents.count; node++) {
        uint32_t semi = depths[node], above = graph->parents.items[node];
        while (above > semi)
            above = jumps[above] > semi ? jumps[above] : dominators[above];
        uint32_t jump = jumps[above];
        dominators[node] = above;
        depths[node] = depths[above] + 1;
        jumps[node] = depths[above] - depths[jump] == depths[jump] - depths[jumps[jump]] ? jumps[jump] : above;
    }
}

uint32_t *dominators_find(struct flow_graph *graph)
{
    VEC_SORT_BY_KEY(&graph->upward_edges);
    uint32_t *dominators = xcalloc(graph->parents.count, sizeof(*dominators));
    SCOPED_FREE uint32_t *scratch = xcalloc(graph->parents.count, sizeof(*scratch));
    find_semidominators(graph, dominators, scratch);
    VEC_DEINIT(&graph->upward_edges);
    climb_to_dominators(graph, dominators, scratch);
    VEC_DEINIT(&graph->earliest);
    return dominators;
}
