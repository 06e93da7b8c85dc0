/*
 * A hash table from 64-bit keys to 64-bit values, open-addressed, at 16 bytes a slot. It is on the path of every frame
 * of every sample, where uthash's 56 bytes and pointer chase an entry cost too much. A zeroed map is empty.
 */
#pragma once

#include "base/scope.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key, value;
};

struct map {
    struct map_slot *slots; /* key 0 marks a free slot; the real key 0 lives in slots[capacity] */
    size_t capacity, count;
    bool has_zero;
};

#define SCOPED_MAP SCOPED(map_deinit)

static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (size_t)(((key ^ (key >> 32)) * 0x9e3779b97f4a7c15ULL) >> 32) & (map->capacity - 1);
}

/* The value of `key`, or NULL. The pointer lasts until the map next changes. */
static inline uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    if (!key)
        return map->has_zero ? &map->slots[map->capacity].value : NULL;
    for (size_t i = map_home(map, key);; i = (i + 1) & (map->capacity - 1)) {
        if (map->slots[i].key == key)
            return &map->slots[i].value;
        if (!map->slots[i].key)
            return NULL;
    }
}

/* The value of `key`, which starts at 0 if it is new. `added` may be NULL. */
uint64_t *map_upsert(struct map *map, uint64_t key, bool *added);
void map_remove(struct map *map, uint64_t key);
void map_clear(struct map *map);
void map_deinit(struct map *map);

/* The used slot after `slot` (NULL to start), or NULL. */
struct map_slot *map_next(const struct map *map, struct map_slot *slot);
#define MAP_FOR_EACH(slot, map) for (struct map_slot * (slot) = map_next(map, NULL); slot; (slot) = map_next(map, slot))
