#include "base/strings.h"

enum {
    BLOCK_BYTES = 64 * 1024
};

uint64_t strings_hash(const void *bytes, size_t length)
{
    const unsigned char *next = bytes;
    uint64_t hash = length;
    while (length) {
        uint64_t word = 0;
        size_t step = MIN(length, sizeof(word));
        memcpy(&word, next, step);
        hash = (hash ^ word) * 0xff51afd7ed558ccdULL;
        hash ^= hash >> 29;
        next += step;
        length -= step;
    }
    return hash;
}

static const char *store(struct strings *strings, const char *text, size_t length)
{
    if (length >= strings->free_bytes) {
        strings->free_bytes = MAX(length + 1, (size_t)BLOCK_BYTES);
        strings->free_start = xmalloc(strings->free_bytes);
        VEC_PUSH(&strings->blocks, strings->free_start);
    }
    char *copy = memcpy(strings->free_start, text, length);
    copy[length] = 0;
    strings->free_start += length + 1;
    strings->free_bytes -= length + 1;
    return copy;
}

uint32_t strings_intern_length(struct strings *strings, const char *text, size_t length)
{
    if (!strings->texts.count)
        VEC_PUSH(&strings->texts, "");
    if (!length)
        return 0;
    /* Texts whose hashes collide take the following keys. */
    for (uint64_t key = strings_hash(text, length);; key++) {
        bool added;
        uint64_t *id = map_upsert(&strings->by_hash, key, &added);
        if (added) {
            *id = strings->texts.count;
            VEC_PUSH(&strings->texts, store(strings, text, length));
            return (uint32_t)*id;
        }
        const char *known = strings->texts.items[*id];
        if (!strncmp(known, text, length) && !known[length])
            return (uint32_t)*id;
    }
}

void strings_prefetch(const struct strings *strings, const uint64_t *hashes, size_t count)
{
    const struct map *map = &strings->by_hash;
    for (size_t i = 0; i < count && map->count; i++)
        __builtin_prefetch(&map->slots[map_home(map, hashes[i])]);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *id = map_find(map, hashes[i]);
        if (id)
            __builtin_prefetch(strings->texts.items[*id]);
    }
}

uint32_t strings_intern(struct strings *strings, const char *text)
{
    return strings_intern_length(strings, text, text ? strlen(text) : 0);
}

void strings_deinit(struct strings *strings)
{
    VEC_FOR_EACH (block, &strings->blocks)
        free(*block);
    free(strings->blocks.items);
    free(strings->texts.items);
    map_deinit(&strings->by_hash);
    *strings = (struct strings){0};
}
