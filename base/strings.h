/* Interned strings: each distinct text has one small id and one stable address. A zeroed table is ready. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct strings {
    VEC(const char *) texts; /* by id; id 0 is "" */
    VEC(char *) blocks;
    char *free_start;
    size_t free_bytes;
    struct map by_hash;
};

uint64_t strings_hash(const void *bytes, size_t length);
/* `text` holds no NUL within `length`. */
uint32_t strings_intern_length(struct strings *strings, const char *text, size_t length);
/* Makes it quicker to intern the texts with these hashes next: in a large table, their waits for memory overlap. */
void strings_prefetch(const struct strings *strings, const uint64_t *hashes, size_t count);
/* NULL counts as "". */
uint32_t strings_intern(struct strings *strings, const char *text);
void strings_deinit(struct strings *strings);

static inline const char *strings_text(const struct strings *strings, uint32_t id)
{
    return id ? strings->texts.items[id] : "";
}

/* The table's own copy of `text`. */
static inline const char *strings_keep(struct strings *strings, const char *text)
{
    return strings_text(strings, strings_intern(strings, text));
}
