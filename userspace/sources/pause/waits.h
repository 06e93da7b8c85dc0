/*
 * Who kept a collection waiting. A thread that is asked to stop does so within microseconds, so one that a tick meets
 * in Haskell code or an unsafe call meanwhile, or that sleeps there, is late. The wait goes to the latest.
 */
#pragma once

#include "userspace/model/model.h"
#include "userspace/unwind/lookup.h"

enum {
    WAITS_MAX_SIGHTINGS = 128, /* of one thread; more are merged at random */
    WAITS_MAX_THREADS = 1024,
    WAITS_POOLED_TICKS = 64,
};

/* Where an OS thread was seen. It owns its frames. */
struct sighting {
    uint64_t time_ns;   /* of the tick, or of waking */
    uint64_t weight_ns; /* the time that it stands for */
    uint64_t thread;
    uint32_t os_thread, capability;
    uint8_t activity, walk_end;
    address_list frames;
    char *label;
    struct held_closure held[MAX_HELD_CLOSURES];
    uint32_t held_count, segment; /* the closures' locations hold only in that segment */
};

struct late_thread {
    uint32_t os_thread, tick_count;
    bool asleep;
    struct sighting sleep; /* if so; its time is when that began */
    uint64_t until_ns;     /* it was late at least until then */
    VEC(struct sighting) sightings;
};

/* Of one process. Zeroed is ready. */
struct waits {
    uint64_t requested_ns; /* 0 unless a collection is being waited for */
    VEC(struct late_thread) threads;
    uint64_t pooled_ns; /* of waits too short to be sure of a tick; the ticks that do come stand for them all */
    unsigned short random_state[3];
};

/* Is told what a wait comes to. A NULL sighting is time that nothing explains. */
struct wait_visitor {
    void (*charge)(void *context, const struct sighting *sighting, uint64_t ns);
    void *context;
};

void waits_deinit(struct waits *waits);
void waits_request(struct waits *waits, uint64_t time_ns);
/* Both take over the sighting. A tick matters only after a request. */
void waits_add_tick(struct waits *waits, struct sighting tick);
void waits_add_sleep(struct waits *waits, struct sighting sleep);
void waits_wake(struct waits *waits, uint32_t os_thread, uint64_t time_ns);

/* Whether a thread has been late up to about this time. */
bool waits_goes_on(const struct waits *waits, uint64_t time_ns, uint64_t tick_ns);
/* Charges the wait between these times, but for what stays in the pool. */
void waits_settle(struct waits *waits, uint64_t start_ns, uint64_t end_ns, uint64_t tick_ns,
                  struct wait_visitor visitor);
