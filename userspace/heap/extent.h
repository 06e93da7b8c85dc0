/* Where a process's heap lies among its mappings. */
#pragma once

#include "userspace/heap/census.h"

/* A mapping, of any kind. */
struct memory_range {
    uint64_t start, end;
    uint64_t resident_bytes;
    uint64_t core_offset; /* where a core file has its bytes */
    bool readable, from_file;
};

typedef VEC(struct memory_range) memory_ranges;

/* `name` is "maps", or "smaps", which takes longer and gives what is resident. */
void memory_ranges_list(pid_t pid, const char *name, memory_ranges *ranges);
/* The megablocks among `ranges` that the heap may use. Empty until the census knows a capability. */
struct memory_range heap_extent(struct census *census, const memory_ranges *ranges);
