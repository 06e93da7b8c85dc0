/* A breadth-first walk from a procedure to those that refer to it. The caller chooses which of them to go on from. */
#pragma once

#include "symbolize/names/region.h"

enum {
    MAX_SEARCHED = 1024 /* procedures */
};

/* It keeps all its own state, so a search that is made during another cannot change what that one finds. */
struct referrer_search {
    struct region *region;
    uint32_t queue[MAX_SEARCHED];
    uint32_t start, count, next;
    bool overflowed;
};

void referrer_search_start(struct referrer_search *search, struct region *region, uint32_t procedure);
/* Queues the procedure's referrers that have not been seen. */
void referrer_search_expand(struct referrer_search *search, uint32_t procedure);
/* Queues one procedure, unless it has been seen. */
void referrer_search_add(struct referrer_search *search, uint32_t procedure);
