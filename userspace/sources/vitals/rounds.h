/* The thread that reads each watched process's gauge at a steady rate, as naming can keep the main thread for seconds.
 */
#pragma once

#include "userspace/sources/vitals/gauge.h"

#include <sys/types.h>

struct rounds;

struct timed_reading {
    pid_t pid;
    uint64_t process_start_ns, time_ns;
    uint64_t resident_bytes;
    uint32_t cpu_count;
    struct gauge_reading gauge;
};

MUST_CHECK struct error *rounds_start(uint64_t interval_ns, struct rounds **rounds);
/* Makes a last round. What was read can still be taken. */
void rounds_stop(struct rounds *rounds);
void rounds_destroy(struct rounds *rounds);

/* Its first reading is taken at once. Replaces what was watched under this PID. */
void rounds_watch(struct rounds *rounds, pid_t pid, uint64_t process_start_ns, const struct file_info *runtime,
                  uint64_t load_bias);
void rounds_unwatch(struct rounds *rounds, pid_t pid);
/* The oldest reading, if it is from no later than `time_ns`. */
bool rounds_take(struct rounds *rounds, uint64_t time_ns, struct timed_reading *reading);
