/*
 * How a source acts on the threads that a sampler stops: it may give one a watchpoint that stops it again, and make a
 * sample of that stop. The calls come on the sampler's thread, while the thread is stopped.
 */
#pragma once

#include "bpf/alloc_protocol.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A program ignores it unless it asks for it, so one that outlasts the tracer does nothing. */
#define STOP_WATCHER_SIGNAL SIGURG

struct watched_stop {
    const struct process_key *key; /* its root_pid is the PID */
    const struct rts_layout *layout;
    const struct user_registers *registers;
    pid_t tid;
    void **state; /* the watcher's, for this thread. While it is not NULL, the thread stays traced */
};

/* A sample, and its SECTION_ALLOCATION. */
struct watched_allocation {
    uint64_t weight;
    enum allocation_kind kind;
    uint64_t address, bytes;
};

struct stop_watcher {
    /* A tick has met the thread in Haskell code, on this capability. */
    void (*see_tick)(void *context, const struct watched_stop *stop, uint64_t capability);
    /* This descriptor has sent it the signal. False if that is not the watcher's; a weight of 0 makes no sample. */
    bool (*see_signal)(void *context, const struct watched_stop *stop, int fd, struct watched_allocation *sample);
    /* The thread is traced no longer. */
    void (*forget)(void *context, void *state);
    void *context;
};
