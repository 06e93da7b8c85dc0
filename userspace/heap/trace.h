/*
 * The graph of what is live. Node 0 holds the threads, each constant, and a node each for the stable pointers, the weak
 * pointers and the running code. Static closures are no nodes: they only decide which constants are live.
 */
#pragma once

#include "userspace/heap/dominators.h"
#include "userspace/heap/objects.h"

enum {
    HEAP_NODE_CLASS_BITS = 20
};

struct buffer_edge {
    uint32_t from, to;
};

struct heap_graph {
    struct heap_objects objects;
    VEC(uint64_t) nodes; /* the word in the heap at which each lies, and below that its class */
    struct flow_graph flow;
    VEC(struct buffer_edge) buffer_edges; /* to a byte array or its owner, but for the first to each */
    uint32_t *dominators;
};

/* Fills the analysis's classes and totals too. */
void heap_graph_init(struct heap_graph *graph, const struct heap_image *image, const struct heap_roots *roots,
                     struct heap_analysis *analysis);
void heap_graph_deinit(struct heap_graph *graph);

static inline uint32_t heap_graph_class(const struct heap_graph *graph, uint32_t node)
{
    return graph->nodes.items[node] & ((1 << HEAP_NODE_CLASS_BITS) - 1);
}

static inline const struct heap_class *heap_graph_describe(const struct heap_graph *graph, uint32_t node)
{
    return heap_objects_describe(&graph->objects, heap_graph_class(graph, node));
}

static inline uint64_t heap_graph_address(const struct heap_graph *graph, uint32_t node)
{
    return graph->objects.image->start + (graph->nodes.items[node] >> HEAP_NODE_CLASS_BITS) * sizeof(uint64_t);
}

static inline uint64_t heap_graph_bytes(struct heap_graph *graph, uint32_t node)
{
    const struct heap_class *class = heap_graph_describe(graph, node);
    return class->bytes
               ?: heap_objects_bytes(&graph->objects, heap_graph_address(graph, node), heap_graph_class(graph, node));
}
