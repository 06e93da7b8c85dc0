/*
 * Stopping the OS threads of a process for a moment. It is done with ptrace and sends no signal, so the kernel
 * lets the process go on if ghcprof ends meanwhile, however it ends.
 */
#pragma once

#include "base/vec.h"
#include "bpf/protocol.h"

#include <sys/types.h>

struct paused_thread {
    pid_t tid;
    uint64_t thread_pointer;
    struct user_registers registers;
};

typedef VEC(struct paused_thread) paused_threads;

/* Calls `look`, on another thread, while the process is paused. `look` must not wait for anything. */
MUST_CHECK struct error *pause_and_look(pid_t pid, void (*look)(void *context, const paused_threads *threads),
                                        void *context, uint64_t *paused_ns);
/* Fails, with the cause and the remedy, if the process may not be traced. */
MUST_CHECK struct error *pause_check_allowed(pid_t pid);
