/*
 * The processes of the target and their descendants. Nothing reports a fork here, but the kernel gives out numbers in
 * order and shows the latest, so only the new ones need a look.
 */
#pragma once

#include "userspace/process/target.h"
#include "userspace/sources/ptrace/traced_process.h"

struct family {
    VEC(struct traced_process *) members;
    struct map by_pid;
    pid_t command; /* or 0. Its account in /proc also covers children that were too short to be found */
    uint64_t command_cpu_ns;
    struct batch_queue *queue; /* for the changes */

    int latest_pid_fd;
    pid_t latest_pid;
    pid_list unseen; /* given out, but not yet in /proc or gone already */
    uint64_t next_census_ns;

    uint64_t cpu_ns;      /* by the members' clocks */
    uint64_t unplaced_ns; /* of that, what is known to be in no sample */
};

void family_init(struct family *family, const struct target *target, pid_t held_child, struct batch_queue *queue);
void family_deinit(struct family *family);
/* NULL if it is no member. */
struct traced_process *family_find(const struct family *family, pid_t pid);
/* Takes in new processes and threads, updates each member, and drops those that have ended. */
void family_update(struct family *family, uint64_t now_ns);
/* Looks now, and does not wait for the next update to notice. */
bool family_is_alive(struct family *family);
/* The target's CPU time so far, by the kernel's accounts. */
uint64_t family_cpu_ns(struct family *family);
