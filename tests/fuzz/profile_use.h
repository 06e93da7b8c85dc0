/* What the fuzzers of profiles do with one that was read. */
#pragma once

#include "userspace/formats/format.h"

static inline void render_profile(const struct profile *profile, size_t choice)
{
    /* Not the page, which reads the source files that a profile names. */
    static const char *const names[] = {"summary",    "top",   "tree",  "folded", "svg",
                                        "speedscope", "trace", "pprof", "json"};
    const struct format *format = NULL;
    struct query query = {.by = choice / 8 % (UNIT_KEY + 1), .by_key = "owner", .gc_caller = choice / 48 % 2};
    SCOPED_FILE FILE *nowhere = fopen("/dev/null", "w");
    SCOPED_ERROR struct error *error = format_by_name(names[choice % 8], &format) ?: query_check(&query, profile);
    if (!error && format && nowhere)
        error_destroy(format->render(profile, &query, nowhere));
}
