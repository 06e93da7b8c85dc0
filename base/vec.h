/* A growable array of any type. A zeroed one is empty. */
#pragma once

#include "base/memory.h"
#include "base/scope.h"

#include <stdint.h>
#include <string.h>

#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        __typeof__(type) *items;                                                                                       \
        size_t count, capacity;                                                                                        \
    }

/* `items` comes first, so freeing the first pointer releases the array. */
#define SCOPED_VEC SCOPED(free_scoped)

/* Makes room for `wanted` items in all. */
#define VEC_RESERVE(vec, wanted)                                                                                       \
    do {                                                                                                               \
        size_t vec_wanted = (wanted);                                                                                  \
        if (vec_wanted > (vec)->capacity || !(vec)->items) {                                                           \
            (vec)->capacity = MAX(MAX(vec_wanted, (vec)->capacity * 2), (size_t)8);                                    \
            (vec)->items = xreallocarray((vec)->items, (vec)->capacity, sizeof(*(vec)->items));                        \
        }                                                                                                              \
    } while (0)

/* Sets the count. New items are zeroed. */
#define VEC_RESIZE(vec, new_count)                                                                                     \
    do {                                                                                                               \
        size_t vec_count = (new_count);                                                                                \
        VEC_RESERVE(vec, vec_count);                                                                                   \
        if (vec_count > (vec)->count)                                                                                  \
            memset((vec)->items + (vec)->count, 0, (vec_count - (vec)->count) * sizeof(*(vec)->items));                \
        (vec)->count = vec_count;                                                                                      \
    } while (0)

#define VEC_PUSH(vec, ...)                                                                                             \
    do {                                                                                                               \
        __typeof__(*(vec)->items) vec_item = (__VA_ARGS__);                                                            \
        VEC_RESERVE(vec, (vec)->count + 1);                                                                            \
        (vec)->items[(vec)->count++] = vec_item;                                                                       \
    } while (0)

/* Moves the items from `index` on up by one. */
#define VEC_INSERT(vec, index, item)                                                                                   \
    do {                                                                                                               \
        size_t vec_index = (index);                                                                                    \
        VEC_RESERVE(vec, (vec)->count + 1);                                                                            \
        memmove((vec)->items + vec_index + 1, (vec)->items + vec_index,                                                \
                ((vec)->count++ - vec_index) * sizeof(*(vec)->items));                                                 \
        (vec)->items[vec_index] = (item);                                                                              \
    } while (0)

#define VEC_SORT(vec, compare)                                                                                         \
    do {                                                                                                               \
        if ((vec)->count > 1)                                                                                          \
            qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare);                                         \
    } while (0)

#define VEC_DEINIT(vec)                                                                                                \
    do {                                                                                                               \
        free((vec)->items);                                                                                            \
        (vec)->items = NULL;                                                                                           \
        (vec)->count = (vec)->capacity = 0;                                                                            \
    } while (0)

/* `item` points at each element in turn. */
#define VEC_FOR_EACH(item, vec)                                                                                        \
    for (__typeof__((vec)->items + 0)(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* In an array sorted by `field`, the number of items whose field is at most `key`. */
#define COUNT_AT_MOST(array, length, field, key)                                                                       \
    ({                                                                                                                 \
        size_t search_low = 0, search_high = (length);                                                                 \
        while (search_low < search_high) {                                                                             \
            size_t search_middle = search_low + (search_high - search_low) / 2;                                        \
            if ((array)[search_middle].field <= (key))                                                                 \
                search_low = search_middle + 1;                                                                        \
            else                                                                                                       \
                search_high = search_middle;                                                                           \
        }                                                                                                              \
        search_low;                                                                                                    \
    })
