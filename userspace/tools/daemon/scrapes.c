#include "userspace/tools/daemon/scrapes.h"

#include "userspace/system/units.h"

#include <stdlib.h>

struct scrape scrape_answered(uint64_t key, uint64_t until_ns)
{
    uint64_t now_ns = monotonic_ns();
    return (struct scrape){key, until_ns, now_ns, realtime_ns() - now_ns};
}

void scrapes_add(struct scrapes *scrapes, struct scrape scrape)
{
    pthread_mutex_lock(&scrapes->lock);
    struct scrape *oldest = scrapes->latest;
    for (struct scrape *each = scrapes->latest; each < scrapes->latest + SCRAPES_REMEMBERED; each++)
        if (each->answered_ns < oldest->answered_ns)
            oldest = each;
    *oldest = scrape;
    pthread_mutex_unlock(&scrapes->lock);
}

bool scrapes_take(struct scrapes *scrapes, uint64_t key, uint64_t patience_ns, struct scrape *scrape)
{
    pthread_mutex_lock(&scrapes->lock);
    struct scrape now = scrape_answered(key, 0), *found = NULL;
    for (struct scrape *each = scrapes->latest; each < scrapes->latest + SCRAPES_REMEMBERED; each++)
        if (each->key == key && each->answered_ns > (found ? found->answered_ns : 0))
            found = each;
    /* After a step of the clock, its end may lie days ahead or behind. */
    bool usable = found && now.answered_ns - found->answered_ns <= patience_ns &&
                  (uint64_t)llabs((int64_t)(now.clock_offset_ns - found->clock_offset_ns)) < NS_PER_SECOND;
    if (usable)
        *scrape = *found;
    if (found)
        found->answered_ns = 0;
    pthread_mutex_unlock(&scrapes->lock);
    return usable;
}
