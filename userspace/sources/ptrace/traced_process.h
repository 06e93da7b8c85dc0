/*
 * One process of the target, and which of its threads are worth a look at each tick. The others are not touched: the
 * process's own CPU clock shows when one of them has worked.
 */
#pragma once

#include "userspace/sources/ptrace/program.h"

#include <time.h>

struct traced_thread {
    pid_t tid;
    struct thread_files files;
    struct thread_clock clock;   /* the latest reading */
    uint64_t placed_ns;          /* the part of its CPU time that is in samples, lost, or from before the recording */
    uint64_t in_calls_ns;        /* the part of that in samples at system calls */
    uint64_t stopped_cpu_ns;     /* its CPU time at its latest stop */
    uint64_t light_until_cpu_ns; /* a little more than when it was last seen asleep */
    uint64_t preemptions; /* when they were last read; UINT64_MAX if it is older than the recording, until then */
    uint64_t watched_until_ns;
    bool is_due;  /* it has run since it was last stopped or seen asleep */
    bool is_held; /* ghcprof is its tracer, so it must not be freed */
    bool has_ended;
    struct copier_thread copied;
};

typedef VEC(struct traced_thread *) traced_threads;

struct traced_process {
    pid_t pid;
    struct traced_program program;
    traced_threads watched;
    traced_threads idle; /* the one that worked last comes last */
    struct map tids;

    clockid_t clock;
    uint64_t cpu_ns, explained_ns; /* by that clock, and by the threads' own */
    uint64_t next_clock_ns, next_search_ns;
    uint64_t unplaced_ns; /* left behind by its threads; the owner takes it */
    unsigned refusals;    /* of holds, in a row */
    bool has_ended;
};

/* NULL if it has gone. `is_new` says that it began during the recording, so that all its CPU time counts. */
struct traced_process *traced_process_create(pid_t pid, bool is_new);
/* Gives its last `unplaced_ns`. */
uint64_t traced_process_destroy(struct traced_process *process);
bool traced_process_is_held(const struct traced_process *process);
/* For a thread that began during the recording. One that is known is passed over. */
void traced_process_add_thread(struct traced_process *process, pid_t tid, uint64_t now_ns);
/* Reads the clocks, and sorts the threads into watched and idle. Gives the CPU time since the previous reading. */
uint64_t traced_process_update(struct traced_process *process, uint64_t now_ns);
/* Brings thread->clock up to date. False if the thread has ended. */
bool traced_process_read_clock(struct traced_process *process, struct traced_thread *thread, uint64_t now_ns);
/* traced_program_follow through this thread, whose state it reads. It fills in the look's state, thread and clock. */
enum program_news traced_process_follow_program(struct traced_process *process, struct traced_thread *thread,
                                                struct program_look look, struct thread_stat *state);
