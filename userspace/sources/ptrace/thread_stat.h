/* What /proc says of one thread, without stopping it. It is read hundreds of times a second, so the files stay open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct thread_files {
    int clock_fd, state_fd; /* -1 while closed */
};

struct thread_clock {
    uint64_t cpu_ns;    /* exact unless it is on a CPU; then it lags by up to a tick of the scheduler */
    uint64_t waited_ns; /* for a CPU; a wait counts once it is over */
    uint64_t runs;      /* times that it was given a CPU */
};

struct thread_stat {
    char name[16];
    char letter; /* 'R' if it is on a CPU, or waits for one */
    bool exiting, before_exec;
    bool hidden;        /* it may not be looked into, so the addresses are unknown */
    int cpu;            /* the latest that it was on */
    uint64_t system_ns; /* its CPU time in the kernel, to a clock tick */
    uint64_t mapped_bytes;
    uint64_t code_start, stack_start, data_start, data_end; /* some are 0 during an exec and at the end */
};

/* Both open the file if it is closed, and give false once the thread has gone. */
bool thread_clock_read(struct thread_files *files, pid_t pid, pid_t tid, struct thread_clock *clock);
bool thread_stat_read(struct thread_files *files, pid_t pid, pid_t tid, struct thread_stat *state);
void thread_files_close(struct thread_files *files);
/* From the text of /proc/PID/stat. */
bool thread_stat_parse(const char *text, struct thread_stat *state);
