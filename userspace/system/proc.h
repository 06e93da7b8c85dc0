/* Reading /proc. A process can end at any moment, so a failure here is an answer and no error; errno has the cause. */
#pragma once

#include "base/buffer.h"
#include "base/memory_reader.h"
#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

typedef VEC(pid_t) pid_list;

struct proc_status {
    char name[64];
    pid_t pid; /* of the thread group */
    pid_t parent_pid, tracer_pid;
    pid_t own_tid; /* in its own pid namespace */
    uid_t uid;
    char state; /* of the main thread, or of the thread that was asked for */
    bool ended; /* every thread has; a state of 'Z' alone may be a main thread that called pthread_exit */
    uint64_t sleeps, preemptions; /* the times that the thread has left a CPU, by its own will and against it */
    uint64_t resident_kb, peak_resident_kb; /* 0 once the thread has ended */
    uint64_t library_kb;                    /* of all executable mappings but the program's own */
};

struct proc_stat {
    uint64_t born_ns; /* since boot, suspensions included, to a clock tick; an exec does not change it */
    uint64_t cpu_ns;  /* with that of the children it has waited for */
    uint64_t resident_bytes;
    uint64_t environment_start, environment_end; /* runtime addresses */
    pid_t parent_pid;
    bool before_exec; /* it still runs the program that forked it */
};

/* Appends up to `max_bytes` of a file, and keeps a NUL after them that the length does not count. */
bool proc_read_path(const char *path, size_t max_bytes, struct buffer *contents);
/* The same for /proc/PID/NAME. */
bool proc_read(pid_t pid, const char *name, size_t max_bytes, struct buffer *contents);
/* The cleaned target of the link /proc/PID/NAME, or "". The caller frees it. */
char *proc_read_link(pid_t pid, const char *name);
/* /proc gives a process's paths from our root directory. This gives one from the process's own `root`. */
const char *proc_path_in_root(const char *path, const char *root);
bool proc_read_status(pid_t pid, struct proc_status *status);
/* Whether any of its threads is left. */
bool proc_is_running(pid_t pid);
/*
 * The number under which /proc and the system calls show a process's memory, mappings, folders and cgroup: its PID
 * or, as the kernel shows nothing there once the main thread has ended, that of another of its threads.
 */
pid_t proc_live_thread(pid_t pid);
/* The unit of the times in a `stat` file. */
uint64_t proc_tick_ns(void);
bool proc_read_stat(pid_t pid, struct proc_stat *stat);
/* The first number in a file such as a sysctl's, or `fallback`. */
long proc_read_number(const char *path, long fallback);

void proc_list_processes(pid_list *pids);
void proc_list_threads(pid_t pid, pid_list *tids);

/* kernel.yama.ptrace_scope, or 0 without Yama. It limits reading memory as it does tracing. */
long proc_yama_scope(void);
/* Copies another process's memory: all of it, or false. */
bool proc_read_memory(pid_t pid, uint64_t runtime_address, size_t length, void *into);

/* The same as a value, so that what reads a heap can be tested on a built one. */
struct memory_reader proc_memory_reader(pid_t pid);
