/* The frame that stands for each class of object. */
#pragma once

#include "userspace/heap/analysis.h"
#include "userspace/process/locations.h"

struct class_names {
    const struct heap_analysis *analysis;
    struct locations locations;
    struct strings strings;
    VEC(uint32_t) class_locations;  /* RECORDING_NONE for a class that nothing mentions */
    VEC(uint32_t) location_classes; /* the first that has each */
    VEC(struct name) names;         /* by location; only `function`, `kind`, `type`, `source_file` and `line` */
};

/* Adds a location for each class that the paths and the suspects mention. `names` must not move. */
void class_names_init(struct class_names *names, const struct heap_analysis *analysis, struct space *space,
                      struct recording_writer *writer);
void class_names_deinit(struct class_names *names);

static inline const struct name *class_names_get(const struct class_names *names, uint32_t class)
{
    return &names->names.items[names->class_locations.items[class]];
}

/* Writes a path's locations, root first, and gives their number. */
uint32_t class_names_stack(const struct class_names *names, uint32_t path, uint32_t locations[HEAP_MAX_DEPTH]);
