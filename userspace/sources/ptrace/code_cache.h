/* A process's executable mappings, and copies of their pages. Info tables lie there, and do not change. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

#include <sys/types.h>

struct code_span {
    uint64_t start, end; /* runtime addresses */
    bool of_file;        /* other code may be written at any time */
};

/* Zeroed is ready. */
struct code_cache {
    VEC(struct code_span) spans; /* sorted */
    struct map pages;
};

void code_cache_deinit(struct code_cache *cache);
/* Drops the copies, for when a mapping has changed. */
void code_cache_forget(struct code_cache *cache);
bool code_cache_holds(const struct code_cache *cache, uint64_t runtime_address);
/* False if the bytes are not in one page of a file's code, or cannot be read. */
bool code_cache_read(struct code_cache *cache, pid_t tid, uint64_t runtime_address, size_t length, void *into);
