/*
 * Tags: pairs of a key and a value on a sample. Recordings, queries and exports carry any key, so a new one needs only
 * the code that sets it. The keys are promised: they appear in options and in exports.
 */
#pragma once

#include <stdint.h>

#define TAG_CAPABILITY "capability"
#define TAG_GENERATION "generation" /* of a collection, under -e pause */
#define TAG_LABEL "label"           /* from labelThread */

/* Of wall-clock samples. */
#define TAG_ROLE "role"
#define ROLE_OF_MANAGER "idle manager"
#define ROLE_OF_HOLDER "holds a lock"
#define ROLE_OF_RERUN "runs again"

enum {
    MAX_TAGS = 16 /* of one sample */
};

/* Read it with tag_value. A number is held in place, so that a copy of the tag is as good as the original. */
struct tag {
    const char *key, *text;
    char digits[11];
};

/* Zeroed is empty. The strings are borrowed. */
struct tags {
    uint32_t count;
    struct tag items[MAX_TAGS];
};

static inline const char *tag_value(const struct tag *tag)
{
    return tag->text ?: tag->digits;
}

/* An empty text adds nothing. */
void tags_add(struct tags *tags, const char *key, const char *text);
/* Those of a Haskell thread. `capability` may be RECORDING_NONE, and `label` may be "". */
struct tags tags_of_thread(uint32_t capability, const char *label);
