/*
 * The thread that keeps watchpoints on random words of each capability's nursery, a little ahead of Hp. It reads the
 * targets' memory and never writes it. Being late costs samples and no bytes: the next sample stands for more.
 */
#pragma once

#include "base/error.h"
#include "bpf/alloc_protocol.h"

#include <stdbool.h>

struct aimer;

struct aimer_options {
    int notices_fd, accounts_fd, program_fd;
    volatile struct alloc_control *control;
    bool adapts; /* widens or narrows control->interval_bytes to keep the cost level */
};

MUST_CHECK struct error *aimer_start(const struct aimer_options *options, struct aimer **aimer);
/* Removes every watchpoint. Accepts NULL. */
void aimer_destroy(struct aimer *aimer);
