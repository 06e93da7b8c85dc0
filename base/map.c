#include "base/map.h"

#include "base/memory.h"

#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((uintptr_t)2 << 20)

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    size_t i = map_home(map, key);
    while (map->slots[i].key && map->slots[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

/* Keys fall anywhere in a large table, so with small pages nearly every look-up would also miss the TLB. */
static void use_huge_pages(const struct map *map)
{
    uintptr_t start = ((uintptr_t)map->slots + HUGE_PAGE_BYTES - 1) & -HUGE_PAGE_BYTES;
    uintptr_t end = (uintptr_t)(map->slots + map->capacity) & -HUGE_PAGE_BYTES;
    if (start < end)
        madvise((void *)start, end - start, MADV_HUGEPAGE);
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = xcalloc(map->capacity + 1, sizeof(*map->slots));
    use_huge_pages(map);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    if (old.has_zero)
        map->slots[map->capacity] = old.slots[old.capacity];
    free(old.slots);
}

uint64_t *map_upsert(struct map *map, uint64_t key, bool *added)
{
    if ((map->count + 1) * 10 > map->capacity * 7)
        grow(map);
    struct map_slot *slot = key ? slot_for(map, key) : &map->slots[map->capacity];
    bool is_new = key ? !slot->key : !map->has_zero;
    if (is_new) {
        *slot = (struct map_slot){.key = key};
        map->has_zero |= !key;
        map->count++;
    }
    if (added)
        *added = is_new;
    return &slot->value;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    map->count--;
    if (!key) {
        map->has_zero = false;
        return;
    }
    /* Later slots of the run move back into the hole, unless that would put them before their home. */
    size_t mask = map->capacity - 1, hole = (size_t)(slot_for(map, key) - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].key; i = (i + 1) & mask) {
        if (((i - map_home(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].key = 0;
}

void map_clear(struct map *map)
{
    if (map->slots)
        memset(map->slots, 0, (map->capacity + 1) * sizeof(*map->slots));
    map->count = 0;
    map->has_zero = false;
}

void map_deinit(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
    size_t i = slot ? (size_t)(slot - map->slots) + 1 : 0;
    for (; i < map->capacity; i++)
        if (map->slots[i].key)
            return &map->slots[i];
    return i == map->capacity && map->has_zero ? &map->slots[i] : NULL;
}
