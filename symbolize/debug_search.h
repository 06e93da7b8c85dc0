/* Where separate debug data may be. This half only opens candidates, in the parent; the child says if one fits. */
#pragma once

#include "symbolize/symbolizer.h"

struct debug_search;

struct debug_query {
    int fd;                      /* the file itself, which is never offered */
    int root_fd;                 /* its process's root directory, or -1 for ours */
    const char *path;            /* inside that root */
    const char *build_id, *link; /* "" if the file has none */
};

/* Returns true to end the search, and then owns `fd`. */
typedef bool debug_offer(void *context, int fd, const char *path);

MUST_CHECK struct error *debug_search_create(const struct symbolizer_options *options, struct debug_search **search);
void debug_search_destroy(struct debug_search *search);
/* Offers each regular file that might hold the debug data, once. */
void debug_search_run(struct debug_search *search, const struct debug_query *query, debug_offer *offer, void *context);
/*
 * Opens `path`, without leaving `root_fd` unless that is -1. Gives -1 and errno on failure: ENOEXEC for a FIFO, a
 * device or anything else that cannot be an ELF file, which is never really opened.
 */
int debug_search_open(int root_fd, const char *path);
