/* A breadth-first walk from a procedure to those that refer to it. The caller chooses which of them to go on from. */
#pragma once

#include "symbolize/names/region.h"

enum {
    MAX_SEARCHED = 1024 /* procedures */
};

struct referrer_search {
    struct region *region;
    uint32_t queue[MAX_SEARCHED];
    uint32_t count, next, number;
    bool overflowed;
};

/* An inner search overwrites the marks of an outer one, which then only sees some procedures twice. */
void referrer_search_start(struct referrer_search *search, struct region *region, uint32_t procedure);
/* Queues the procedure's referrers that have not been seen. */
void referrer_search_expand(struct referrer_search *search, uint32_t procedure);
