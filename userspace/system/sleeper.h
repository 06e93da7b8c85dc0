/*
 * An OS thread that sleeps in a system call, seen from outside. Stopping it wakes it, and the kernel does not take
 * every call up where it left off: some fail with EINTR, forget how long they have waited, or return half done.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct sleeper {
    pid_t tid;
    pid_t own_tid; /* as it knows itself, in its PID namespace */
    uint64_t call, arguments[6];
    uint64_t stack_pointer, instruction_pointer; /* its other registers cannot be seen */
    uint64_t switches;                           /* times that it has left a CPU */
};

/* False if the thread does not sleep in a system call, or if that cannot be seen. */
bool sleeper_read(pid_t tid, struct sleeper *sleeper);
/* Whether it has run since it was read, or has ended. */
bool sleeper_has_woken(const struct sleeper *sleeper);
/* Whether a stop leaves no trace on its call, once that is restarted. */
bool sleeper_may_be_stopped(pid_t pid, const struct sleeper *sleeper);
struct user_regs_struct;
/*
 * For a tracee that has stopped, with waitid's `si_status`: if that made a call fail with EINTR, has it made again.
 * Gives the signal that the thread was about to take, or 0.
 */
int sleeper_undo_stop(pid_t tid, int stop_status, const struct user_regs_struct *registers);
/* The `own_tid` in the C library's record of a thread, which is how a sleeper's thread pointer is known. 0 if none. */
pid_t sleeper_own_tid_at(pid_t pid, uint64_t thread_pointer);
