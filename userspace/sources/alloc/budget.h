/*
 * What allocation sampling may take from one process, as a share of the CPU time that the process uses. It is told what
 * was spent, and answers with the distance between samples and with the probes that must come out.
 */
#pragma once

#include "userspace/recorder/alloc_options.h"

/* Each has a share of its own, so that none can starve another. The probes come first. */
enum budget_part {
    BUDGET_LARGE_OBJECTS,
    BUDGET_COLLECTION_TIMES,
    BUDGET_HEAP_CHECKS,
    BUDGET_PROBE_PARTS,
    BUDGET_SMALL_OBJECTS = BUDGET_PROBE_PARTS,
    BUDGET_STRINGS, /* string instructions, which a watchpoint slows just by being on */
};

/* What things take from the target, in thirds of a watchpoint's trap. */
enum {
    COST_PROBE = 1,
    COST_TRAP = 3,
    COST_STACK_COPY = 6,
    COST_WAKE = 6, /* of ghcprof's thread */
    COST_MOVE = 8, /* of a watchpoint, which interrupts the target's core */
};

struct budget_terms {
    const struct alloc_options *options;
    uint64_t trap_ns;
    uint64_t tick_ns; /* 0 where ticks do not look for string instructions */
};

struct budget {
    struct budget_terms terms;
    uint64_t cpu_ns;
    double left_ns[BUDGET_PROBE_PARTS];
    uint64_t withdrawn_until_ns[BUDGET_PROBE_PARTS]; /* of CPU time; 0 while the part's probes are in */
    double strings_left_ns;                          /* no watchpoint may be on while this is negative */
    uint64_t interval_bytes;
    uint64_t default_bytes; /* the interval that the rate of allocation calls for, whatever was asked */
    struct budget_period {
        uint64_t start_ns, bytes;
        double spent_ns;
    } period; /* since the interval was chosen */
};

void budget_init(struct budget *budget, struct budget_terms terms, uint64_t cpu_ns);
void budget_spend(struct budget *budget, enum budget_part part, uint64_t cost);
void budget_spend_on_strings(struct budget *budget, uint64_t ns);
/* The CPU time in which the process earns `cost` for this part. */
uint64_t budget_earning_ns(const struct budget *budget, enum budget_part part, uint64_t cost);
/* The process has now used `cpu_ns` in all, and has allocated `new_bytes` since the previous call. */
void budget_advance(struct budget *budget, uint64_t cpu_ns, uint64_t new_bytes);
