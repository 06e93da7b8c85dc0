/* Reads folded stacks, "frame;frame;leaf COUNT", as ghcprof and other profilers write them. */
#pragma once

#include "userspace/profile/profile.h"

enum {
    FOLDED_MAX_LINE_BYTES = 16 << 20,
};

/* `name` is for messages. */
MUST_CHECK struct error *folded_read(struct profile *profile, FILE *stream, const char *name,
                                     const struct profile_load_options *options);
