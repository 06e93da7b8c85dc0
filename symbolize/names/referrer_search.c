#include "symbolize/names/referrer_search.h"

#include "symbolize/names/references.h"

void referrer_search_expand(struct referrer_search *search, uint32_t procedure)
{
    size_t count;
    const uint32_t *referrers = references_to(search->region, procedure, &count);
    for (size_t i = 0; i < count; i++) {
        uint32_t *mark = &search->region->search_marks[referrers[i]];
        if (*mark == search->number)
            continue;
        *mark = search->number;
        if (search->count < MAX_SEARCHED)
            search->queue[search->count++] = referrers[i];
        else
            search->overflowed = true;
    }
}

void referrer_search_start(struct referrer_search *search, struct region *region, uint32_t procedure)
{
    if (!region->search_marks)
        region->search_marks = xcalloc(region->procedures.count, sizeof(*region->search_marks));
    search->region = region;
    search->count = search->next = 0;
    search->overflowed = false;
    region->search_marks[procedure] = search->number = ++region->search_count;
    referrer_search_expand(search, procedure);
}
