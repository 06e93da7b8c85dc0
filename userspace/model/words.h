/* The words for a recording's enums. The keys are promised: they appear in options and in JSON. */
#pragma once

#include "userspace/model/model.h"

struct word {
    const char *key;    /* "ring_full" */
    const char *phrase; /* for people */
};

extern const struct word activity_words[ACTIVITY_COUNT];
extern const struct word walk_end_words[WALK_END_COUNT];
extern const struct word loss_words[LOSS_COUNT];
extern const struct word name_kind_words[NAME_MARKER + 1];
