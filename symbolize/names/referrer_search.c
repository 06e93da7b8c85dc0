#include "symbolize/names/referrer_search.h"

#include "symbolize/names/references.h"

void referrer_search_add(struct referrer_search *search, uint32_t procedure)
{
    if (procedure == search->start || search->overflowed)
        return;
    for (uint32_t i = search->count; i--;)
        if (search->queue[i] == procedure)
            return;
    if (search->count < MAX_SEARCHED)
        search->queue[search->count++] = procedure;
    else
        search->overflowed = true;
}

void referrer_search_expand(struct referrer_search *search, uint32_t procedure)
{
    size_t count;
    const uint32_t *referrers = references_to(search->region, procedure, &count);
    for (size_t i = 0; i < count; i++)
        referrer_search_add(search, referrers[i]);
}

void referrer_search_start(struct referrer_search *search, struct region *region, uint32_t procedure)
{
    search->region = region;
    search->start = procedure;
    search->count = search->next = 0;
    search->overflowed = false;
    referrer_search_expand(search, procedure);
}
