/* Sorting by a 64-bit key in linear time, for the tables of a million entries where qsort would take most of a run. */
#pragma once

#include <stddef.h>

/* Stable. Each item starts with its uint64_t key, and `item_bytes` is a multiple of 8. */
void sort_by_key(void *items, size_t count, size_t item_bytes);

#define VEC_SORT_BY_KEY(vec) sort_by_key((vec)->items, (vec)->count, sizeof(*(vec)->items))
