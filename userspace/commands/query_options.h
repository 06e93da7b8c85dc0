/* The options that fill a struct query, as argp children. Each takes a `struct query *` as its input. */
#pragma once

#include "userspace/profile/query.h"

#include <argp.h>

/* -e, --pid, --process, --thread, --os-thread, --label, --capability, --since, --until */
extern const struct argp query_samples_argp;
/* --focus, --ignore, --hide, --callers, --invert, --by, --split, --gc, --fold-recursion, --raw */
extern const struct argp query_stacks_argp;
/* Both of those, and --sort, --limit and --min-percent. */
extern const struct argp query_argp;

/*
 * Loads and merges recordings, folded files and folders for a query, printing warnings, and checks that they can answer
 * it. If one is a folder, the query's bare durations are made to count back from now.
 */
MUST_CHECK struct error *query_load_profile(struct query *query, const char *const *paths, size_t path_count,
                                            struct profile **profile);
/* Warns of each pattern that matches nothing in the profile, nor in `other`, which may be NULL. */
void query_warn_of_patterns(const struct query *query, const struct profile *profile, const struct profile *other);
