#include "userspace/profile/tag_sets.h"

static bool is_set(const struct tag_sets *sets, uint64_t set, const struct stored_tag *tags, size_t count)
{
    const struct stored_tag *stored = &sets->tags.items[set - 1];
    return set + count <= sets->tags.count && !memcmp(stored, tags, count * sizeof(*tags)) && !stored[count].value;
}

uint32_t tag_sets_enter(struct tag_sets *sets, const struct stored_tag *tags, size_t count)
{
    if (!count)
        return 0;
    uint64_t hash = strings_hash(tags, count * sizeof(*tags)), *set;
    while (*(set = map_upsert(&sets->index, hash++, NULL)))
        if (is_set(sets, *set, tags, count))
            return (uint32_t)*set;
    *set = sets->tags.count + 1;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&sets->tags, tags[i]);
    VEC_PUSH(&sets->tags, (struct stored_tag){0});
    return (uint32_t)*set;
}

uint32_t tag_sets_find(const struct tag_sets *sets, uint32_t set, uint32_t key)
{
    for (const struct stored_tag *tag = set ? &sets->tags.items[set - 1] : NULL; tag && tag->value; tag++)
        if (tag->key == key)
            return tag->value;
    return 0;
}

void tag_sets_deinit(struct tag_sets *sets)
{
    strings_deinit(&sets->values);
    VEC_DEINIT(&sets->tags);
    map_deinit(&sets->index);
}
