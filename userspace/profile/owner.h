/*
 * The owner of a sample: the one function of the user's own code that it is charged to. docs/reading.md has the rule,
 * and what it cannot find.
 */
#pragma once

#include "userspace/profile/query.h"

struct owner {
    uint32_t location; /* in its code, or RECORDING_NONE if the sample has no owner */
    uint32_t frame;    /* its own, from the root; if it is inferred, the outermost that works for it */
    bool inferred;     /* it has no frame there */
};

/* Zeroed but for the first two fields, it is ready. */
struct owner_finder {
    const struct profile *profile;
    const struct query_terms *own_names; /* if empty, those of the recording; if it has none, NAME_OWN decides */
    VEC(uint8_t) traits;                 /* by location */
    struct map functions;                /* by location: its top-level function, in `function_names` */
    struct strings function_names;
    uint64_t location_generation;
    size_t recorded_names;
    bool any_own;
};

/* Looks at the locations of `stack`, root first, from `start` on. */
struct owner owner_find(struct owner_finder *finder, const struct profile_sample *sample, const uint32_t *stack,
                        uint32_t start);
bool owner_finder_is_own(const struct owner_finder *finder, const struct name *name);
/* Whether the profile has any code of the user's. */
bool owner_finder_has_own_code(struct owner_finder *finder);
void owner_finder_deinit(struct owner_finder *finder);

/* Whether a name of --own is this code's package, its module, or a module above that. */
bool owner_name_matches(const char *own_name, const struct name *name);
