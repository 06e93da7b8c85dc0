/* A GHC program's memory, live or not, read a page at a time: threads and their stacks lie close together. */
#pragma once

#include "base/map.h"
#include "symbolize/info_fields.h"
#include "userspace/system/proc.h"

/* Set the first three fields and zero the rest. */
struct remote {
    struct memory_reader memory;
    struct rts_layout layout;
    bool threaded;
    bool uncached; /* may be set too, if `memory` is a copy that costs little to read */
    struct map page_offsets;
    struct buffer pages;
    struct map table_indices;       /* by info pointer */
    VEC(struct info_fields) tables; /* those that closure.h has read; they never change */
};

void remote_deinit(struct remote *remote);
/* The process has run since the last read. */
void remote_forget(struct remote *remote);

MUST_CHECK bool remote_read(struct remote *remote, uint64_t address, size_t length, void *into);
MUST_CHECK bool remote_word(struct remote *remote, uint64_t address, uint64_t *word);
struct memory_reader remote_cached_reader(struct remote *remote);
