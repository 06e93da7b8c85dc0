/* What is done with a thread once it has stopped: it is copied and let go. */
#pragma once

#include "base/strings.h"
#include "userspace/sources/ptrace/family.h"
#include "userspace/sources/ptrace/hold.h"
#include "userspace/sources/ptrace/weights.h"

struct held_thread {
    struct hold hold;
    struct traced_process *process;
    struct traced_thread *thread;
    void *watcher_state;

    bool is_awaited; /* a tick has asked it to stop. Otherwise it is traced for the watcher */
    struct tick_request request;
};

struct stops {
    struct family *family;
    uint64_t period_ns;
    struct stop_watcher watcher; /* or zero */
    VEC(struct held_thread) held;

    /* The owner takes these. */
    uint64_t dropped; /* samples, for want of room in the queue */
    struct strings warnings;
    bool met_new_program;
    struct {
        uint64_t owed_ns; /* or 0 */
        int cpu;
    } spinner; /* of the threads that were made to spin, the one that most needs a sample */
};

void stops_deinit(struct stops *stops);
/* Deals with the threads that have stopped or ended. */
void stops_serve(struct stops *stops);
bool stops_are_awaited(const struct stops *stops);
/* Just before the tracer's thread ends. */
void stops_abandon(struct stops *stops);
/* Keeps a warning that starts with the process's name. */
void stops_warn(struct stops *stops, pid_t pid, const char *rest);
