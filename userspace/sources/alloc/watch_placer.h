/*
 * The thread that keeps watchpoints on random words of each capability's nursery, a little ahead of Hp. It reads the
 * targets' memory and never writes it. Being late costs samples and no bytes: the next sample stands for more. It
 * also holds each process to its budget.
 */
#pragma once

#include "base/error.h"
#include "userspace/sources/alloc/budget.h"

#include <stdbool.h>

struct prober;
struct sampler_bpf;
struct watch_placer;

struct watch_placer_options {
    const struct sampler_bpf *bpf;
    struct prober *prober; /* must outlive the placer */
    struct budget_terms terms;
};

MUST_CHECK struct error *watch_placer_start(const struct watch_placer_options *options, struct watch_placer **placer);
/* Whether the budget has ever had this part's probes taken out of a process. */
bool watch_placer_withdrew(const struct watch_placer *placer, enum budget_part part);
/* Removes every watchpoint. Accepts NULL. */
void watch_placer_destroy(struct watch_placer *placer);
