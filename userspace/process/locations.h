/* Gives each code address a location id at once, and names the new ones later, in a batch for each file. */
#pragma once

#include "userspace/process/space.h"
#include "userspace/recording/writer.h"

struct pending_location {
    struct mapped_file *file; /* holds a reference; or NULL */
    uint64_t address;
    const char *marker; /* the name, if it is a marker */
};

struct locations {
    struct file_table *files;
    /* The kernel function that holds an address, or NULL. Only needed if there are kernel addresses. */
    const char *(*kernel_name)(void *context, uint64_t address);
    /* May change a new location's name before it is written; or NULL. */
    void (*rename)(void *context, uint32_t location, struct name *name);
    void *context;
    struct map in_files, elsewhere, markers, file_ids;
    struct strings marker_names;
    VEC(struct pending_location) pending;
    uint32_t count;
};

void locations_deinit(struct locations *locations);
/* Starts the ids afresh, for a new segment. */
void locations_reset(struct locations *locations);

/* The location of a runtime address, a kernel address or an enum marker. */
uint32_t locations_of_address(struct locations *locations, struct space *space, uint64_t runtime_address);
uint32_t locations_in_file(struct locations *locations, struct mapped_file *file, uint64_t address);
/* A frame that is no code, such as "[gc]". */
uint32_t locations_of_marker(struct locations *locations, const char *name);

/* Names the locations that are new since the previous call, and adds them and their files to the recording. */
void locations_write(struct locations *locations, struct recording_writer *writer);
