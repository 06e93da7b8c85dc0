/* The table of output formats. docs/formats.md describes each. */
#pragma once

#include "userspace/profile/query.h"

struct comparison;

struct format {
    const char *name;   /* for -f */
    const char *suffix; /* for -o, or NULL */
    bool binary;        /* not for a terminal */
    /* The caller checks the stream for write errors. The query is never NULL. */
    struct error *(*render)(const struct profile *profile, const struct query *query, FILE *out);
    /* What `ghcprof diff` writes in this format, or NULL. */
    struct error *(*render_comparison)(const struct comparison *comparison, FILE *out);
};

/* An unknown name is a usage error that lists the known ones. */
MUST_CHECK struct error *format_by_name(const char *name, const struct format **format);
/* By the longest suffix that matches; "-" is folded. NULL for any other path, a recording's included. */
const struct format *format_by_path(const char *path);
/* Whether the path ends in .data or has no suffix. */
bool format_path_is_recording(const char *path);
