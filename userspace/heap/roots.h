/* Where tracing starts, read without symbols from the runtime's own memory while the process stands still. */
#pragma once

#include "userspace/heap/census.h"
#include "userspace/heap/image.h"
#include "userspace/system/pause.h"

enum {
    ROOTS_REGISTERS = 11
};

/* Its chunk's saved Sp is stale, its newest frame may be half built, and some of its pointers are only in registers. */
struct running_thread {
    uint64_t chunk, chunk_end, sp;
    uint64_t rip; /* 0 unless it is in Haskell code */
    uint64_t registers[ROOTS_REGISTERS];
};

typedef VEC(uint64_t) word_list;

/* Zeroed is empty. */
struct heap_roots {
    word_list threads, stable_pointers;
    word_list weak_lists; /* their first members, among other words of the capabilities */
    VEC(struct running_thread) running;
    uint64_t variables_start, variables_end; /* the runtime's, where further lists start */
    word_list table_variables;               /* those that may point to the table of stable pointers */
};

void heap_roots_deinit(struct heap_roots *roots);
/*
 * Comes first, after census_take. False if a running thread is outside Haskell code, so that its Sp is a guess: another
 * moment would be better.
 */
bool heap_roots_take_running(struct heap_roots *roots, struct census *census, const paused_threads *paused);
/* The slow part of heap_roots_take, which can be done beforehand on a copy of the running process. */
void heap_roots_find_table(struct heap_roots *roots, const struct census *census, const struct heap_image *image);
/* After heap_image_copy. False if there is no table of stable pointers, as in a runtime that is still starting. */
MUST_CHECK bool heap_roots_take(struct heap_roots *roots, struct census *census, const struct heap_image *image);
