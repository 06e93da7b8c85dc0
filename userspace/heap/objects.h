/* The objects of an image, as the collector would leave them: each has a class, and indirections are passed through. */
#pragma once

#include "userspace/heap/analysis.h"

struct heap_objects {
    const struct heap_image *image;
    struct remote remote;
    struct heap_analysis *analysis; /* keeps the classes */
    struct map classes_by_info, groups_by_name;
    uint32_t labels;
};

void heap_objects_init(struct heap_objects *objects, const struct heap_image *image, struct heap_analysis *analysis);
void heap_objects_deinit(struct heap_objects *objects);

uint32_t heap_objects_new_class(struct heap_objects *objects, uint64_t info);
/* Of a table, a frame's too. 0 if none is there. */
static inline uint32_t heap_objects_class(struct heap_objects *objects, uint64_t info)
{
    const uint64_t *known = map_find(&objects->classes_by_info, info);
    return known ? (uint32_t)*known : heap_objects_new_class(objects, info);
}

/* Of an object in the heap or among the static data. 0 if none is there. */
uint32_t heap_objects_class_at(struct heap_objects *objects, uint64_t address);
uint32_t heap_objects_constant_class(struct heap_objects *objects, uint64_t constant);
uint32_t heap_objects_thread_class(struct heap_objects *objects, uint64_t thread);

static inline const struct heap_class *heap_objects_describe(const struct heap_objects *objects, uint32_t class)
{
    return &objects->analysis->classes[class];
}

/*
 * The object that a pointer stands for, past indirections and selections from evaluated constructors. For anything in
 * a compact region, that is the region. Its class is 0 if it is no object of the heap, such as a static one.
 */
uint64_t heap_objects_resolve(struct heap_objects *objects, uint64_t pointer, uint32_t *class);
/* 0 if it does not lie within the blocks that are in use. */
uint64_t heap_objects_bytes(struct heap_objects *objects, uint64_t address, uint32_t class);
