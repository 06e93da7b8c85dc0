/* The program that a process runs. Nothing reports its execs and mappings here, so they are found by looking. */
#pragma once

#include "base/map.h"
#include "userspace/recorder/batch_queue.h"
#include "userspace/sources/ptrace/copier.h"
#include "userspace/sources/ptrace/thread_stat.h"

struct traced_program {
    struct copier_program copied;
    uint64_t code_start; /* with copied.stack_start, it tells this program from the next; 0 before the first look */
    bool was_sampled;
    bool before_exec; /* the process still runs what forked it */

    struct map reported; /* the mappings of the latest scan, by a hash of each */
    uint64_t mapped_bytes, library_kb, next_scan_cpu_ns;
};

enum program_news {
    PROGRAM_SAME,
    PROGRAM_SCANNED, /* which took a while */
    PROGRAM_NEW,
    PROGRAM_UNREADY, /* it is in an exec, ending, or hidden */
};

/* One look at a process, through one of its threads. The changes that it finds go into `queue`. */
struct program_look {
    const struct thread_stat *state;
    pid_t tid;
    uint64_t cpu_ns; /* of the process */
    uint64_t time_ns;
    bool must_scan;
    struct batch_queue *queue;
};

/* With `before_exec`, a first look that finds it past its exec reports that exec. */
void traced_program_init(struct traced_program *program, pid_t pid, bool before_exec);
void traced_program_deinit(struct traced_program *program);
enum program_news traced_program_follow(struct traced_program *program, const struct program_look *look);
