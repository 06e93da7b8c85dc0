/*
 * The thread that keeps watchpoints on random words of each capability's nursery, a little ahead of Hp. It reads the
 * targets' memory and never writes it. Being late costs samples and no bytes: the next sample stands for more.
 */
#pragma once

#include "base/error.h"
#include "bpf/alloc_protocol.h"

#include <stdbool.h>

struct watch_placer;

struct watch_placer_options {
    int notices_fd, accounts_fd, program_fd;
    volatile struct alloc_control *control;
    bool adapts; /* widens or narrows control->interval_bytes to keep the cost level */
};

MUST_CHECK struct error *watch_placer_start(const struct watch_placer_options *options, struct watch_placer **placer);
/* Removes every watchpoint. Accepts NULL. */
void watch_placer_destroy(struct watch_placer *placer);
