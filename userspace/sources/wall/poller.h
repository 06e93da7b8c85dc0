/*
 * The thread that looks at the Haskell threads of each watched process, at the wall-clock rate. It reads their memory
 * as they run, and stops nothing.
 */
#pragma once

#include "userspace/heap/census.h"
#include "userspace/heap/thread_copy.h"
#include "userspace/sources/wall/schedule.h"

enum {
    POLLER_THREADS_A_POLL = 32, /* of more that are not running, this many are chosen at random */
    POLLER_MAX_PROCESSES = 1024,
};

struct poller;

struct polled_role {
    enum {
        ROLE_NONE,
        ROLE_MANAGER,    /* the runtime's, for timers or I/O */
        ROLE_HOLDS_LOCK, /* for which another waits */
        ROLE_RUNS_AGAIN, /* its transaction does */
    } kind;
    /* The role lasts while the stack has this many frames with this info pointer. */
    uint64_t frame;
    uint32_t frame_count;
};

struct polled_thread {
    struct thread_copy copy; /* without slices if it is running, or its stack changed under the copy */
    size_t stands_for;       /* threads, itself included */
    bool unchanged;          /* it has had the same state and allocation since before this look was due */
    bool waits_for_lock;
    struct polled_role role;
};

/* What a look proves about the instants of its periods. */
enum poll_timing {
    POLL_ON_TIME,
    POLL_HELD_UP, /* a collection or the scheduler kept it waiting, and the threads with it */
    POLL_LATE,    /* the threads may have moved on, so it holds only for those that are unchanged */
};

/* One look at one process. */
struct poll {
    pid_t pid;
    uint64_t process_start_ns, time_ns;
    struct period_range periods;
    enum poll_timing timing;
    bool after_collection; /* it fell due during one, so the running threads were held up */
    size_t thread_count;   /* of the process */
    VEC(struct polled_thread) threads;
    struct poll *next;
};

MUST_CHECK struct error *poller_start(struct wall_schedule schedule, uint32_t stack_bytes, struct poller **poller);
/* Both accept NULL. What was polled can still be taken after a stop. */
void poller_stop(struct poller *poller);
void poller_destroy(struct poller *poller);

/* Replaces what was watched under this PID. False past POLLER_MAX_PROCESSES. */
bool poller_watch(struct poller *poller, pid_t pid, uint64_t process_start_ns, const struct file_info *runtime,
                  uint64_t load_bias);
void poller_unwatch(struct poller *poller, pid_t pid);

/* The oldest poll, if it is from no later than `time_ns`; or NULL. */
struct poll *poller_take(struct poller *poller, uint64_t time_ns);
void poll_destroy(struct poll *poll);
