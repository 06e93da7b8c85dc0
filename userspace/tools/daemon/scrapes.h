/*
 * Where the latest profiles that were served end. A client that asks the same again carries on from there, and so
 * misses nothing of the time in which its last answer was made and stored. Any thread may use it.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    SCRAPES_REMEMBERED = 32
};

struct scrape {
    uint64_t key;             /* of the client and its request */
    uint64_t until_ns;        /* since 1970 */
    uint64_t answered_ns;     /* monotonic; 0 in a free place */
    uint64_t clock_offset_ns; /* of the wall clock from the monotonic one */
};

/* Zeroed is ready. */
struct scrapes {
    pthread_mutex_t lock;
    struct scrape latest[SCRAPES_REMEMBERED];
};

/* A scrape that has just been answered. */
struct scrape scrape_answered(uint64_t key, uint64_t until_ns);
void scrapes_add(struct scrapes *scrapes, struct scrape scrape);
/* Removes the latest with this key, if it was answered within `patience_ns`, so that two clients never share one. */
bool scrapes_take(struct scrapes *scrapes, uint64_t key, uint64_t patience_ns, struct scrape *scrape);
