/* An open file inside the symbolizer's process, and the handlers of requests about it. */
#pragma once

#include "symbolize/names/namer.h"
#include "symbolize/server/wire.h"

struct served_file {
    int fd, debug_fd;
    int received_fd; /* came with the request now being served, or -1; a handler may take it */
    char *path;
    struct image *image;
    struct image *debug;             /* separate debug data, or NULL */
    const struct warnings *warnings; /* these reach the user */
    struct namer *namer;             /* made by served_file_namer */
    struct rts_code *rts;            /* NULL if the file holds no runtime */
    struct rule_finder *rules;
};

struct namer *served_file_namer(struct served_file *file);

/* A handler reads `request` and appends to `reply`. An error goes to the caller, and does the file no harm. */
#define REQUEST(kind, handler, naming)                                                                                 \
    MUST_CHECK struct error *handler(struct served_file *file, struct cursor *request, struct buffer *reply);
#include "symbolize/server/requests.h"
#undef REQUEST
