/* The name that a top-level procedure's own binder, label and place give it. source_name.h asks its users about the
 * rest. */
#pragma once

#include "symbolize/names/binder.h"
#include "symbolize/names/debug_facts.h"

enum standing {
    STANDING_UNREAD,
    STANDING_NAMED,
    STANDING_GUESSED,
    STANDING_FLOATED, /* no function of the programmer's: it is part of whichever uses it */
    STANDING_OPAQUE,  /* perhaps a function of its own, whose name is lost */
};

struct name_candidate {
    const char *path; /* kept by the region; NULL if there is no name */
    enum standing standing;
};

static inline struct name_candidate candidate_of(struct region *region, const char *path, enum standing standing)
{
    return (struct name_candidate){strings_keep(&region->strings, path), standing};
}

struct name_candidate own_name_of(struct region *region, uint32_t procedure);
/* For a floated procedure that nothing else names: the module's function that GHC named it after, if there is one. */
struct name_candidate own_name_guess(struct region *region, uint32_t procedure);
/* The source note of a local function's own binding gives only the top-level name. This adds the rest from the binder.
 */
void own_name_add_local(struct region *region, uint32_t procedure, const struct debug_facts *facts,
                        const struct binder *binder, char path[NAME_CHARS]);
