#include "userspace/model/model.h"

#include <stdio.h>

void tags_add(struct tags *tags, const char *key, const char *text)
{
    if (*text && tags->count < MAX_TAGS)
        tags->items[tags->count++] = (struct tag){.key = key, .text = text};
}

struct tags tags_of_thread(uint32_t capability, const char *label)
{
    struct tags tags = {0};
    if (capability != RECORDING_NONE) {
        struct tag *tag = &tags.items[tags.count++];
        tag->key = TAG_CAPABILITY;
        snprintf(tag->digits, sizeof(tag->digits), "%u", capability);
    }
    tags_add(&tags, TAG_LABEL, label);
    return tags;
}
