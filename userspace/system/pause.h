/*
 * Stopping the OS threads of a process for a moment. It is done with ptrace and sends no signal, so the kernel
 * lets the process go on if ghcprof ends meanwhile, however it ends. A thread whose system call would notice a stop is
 * left asleep, and is checked afterwards.
 */
#pragma once

#include "base/vec.h"
#include "bpf/protocol.h"

#include <sys/types.h>

struct paused_thread {
    pid_t tid;
    pid_t sleeper_tid;               /* 0 if it was stopped. If it was left asleep, its id in its own PID namespace */
    uint64_t thread_pointer;         /* 0 if it was left asleep */
    struct user_registers registers; /* of one that was left asleep, only rip and rsp */
};

typedef VEC(struct paused_thread) paused_threads;

struct user_regs_struct;
struct paused_thread paused_thread_of(pid_t tid, const struct user_regs_struct *registers);

/* These run on another thread, while the process is paused, and must not wait for anything. */
struct pause_observer {
    /* If a sleeper wakes meanwhile, that one is stopped too and this is called again. */
    void (*look)(void *context, const paused_threads *threads);
    /* Sleepers woke during every look, and may have changed what the last one saw. `threads` are all the others. */
    void (*recheck)(void *context, const paused_threads *threads);
    void *context;
};

MUST_CHECK struct error *pause_and_look(pid_t pid, struct pause_observer observer, uint64_t *paused_ns);
/* The process that traces this thread now, or 0. */
pid_t pause_tracer_of(pid_t tid);
/* Fails, with the cause and the remedy, if the process may not be traced. */
MUST_CHECK struct error *pause_check_allowed(pid_t pid);
/* The same for a number that a user gave, which may also be that of a thread. */
MUST_CHECK struct error *pause_check_process(pid_t pid);
