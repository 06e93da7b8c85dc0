/* The watchpoints of one capability, which follow it from one OS thread to another. */
#pragma once

#include "userspace/sources/alloc/budget.h"

#include <sys/types.h>

struct remote;
struct watched_capability;

/* What all capabilities share. */
struct watch_tools {
    int accounts_fd, orders_fd;
    int write_program_fd, large_program_fd;
    struct remote *remote;
    unsigned short random_state[3];
};

/* What those of one process share. */
struct watch_process {
    pid_t pid;
    struct budget budget;
    size_t capability_count;
    bool large_probe_out;
    uint64_t large_site;       /* the runtime address of that probe */
    uint64_t bytes_per_object; /* between the large objects that it saw last */
    uint64_t new_bytes;        /* that the budget has not been told of */
};

struct watched_capability *watched_capability_create(const struct capability_key *key);
void watched_capability_destroy(struct watched_capability *capability, const struct watch_tools *tools);
void watched_capability_notice(struct watched_capability *capability, struct watch_process *process,
                               const struct alloc_notice *notice);
/* When it next wants a step, at the latest; 0 after a notice that needs one. */
uint64_t watched_capability_next_ns(const struct watched_capability *capability);
/* Reads the capability, moves its watchpoints and charges the budget. False once the process has gone. */
bool watched_capability_step(struct watched_capability *capability, struct watch_process *process,
                             struct watch_tools *tools);
