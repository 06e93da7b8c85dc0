/* The distinct sets of tags in a profile, so that a sample holds one number however many it has. Zeroed is ready. */
#pragma once

#include "base/strings.h"

struct stored_tag {
    uint32_t key;   /* an index into profile->keys */
    uint32_t value; /* in `values`; never 0, except to end a set */
};

struct tag_sets {
    struct strings values;
    VEC(struct stored_tag) tags; /* the sets, end to end */
    struct map index;
};

/* The number of the set with these tags. 0 is the empty one. */
uint32_t tag_sets_enter(struct tag_sets *sets, const struct stored_tag *tags, size_t count);
/* The value of a key in a set, or 0. */
uint32_t tag_sets_find(const struct tag_sets *sets, uint32_t set, uint32_t key);
/* Leaves it ready and empty. */
void tag_sets_deinit(struct tag_sets *sets);
