/*
 * Aims the watchpoints of a thread while the ptrace sampler has it stopped, and weighs the writes that stop it again.
 * It samples by the same rules as bpf/alloc.bpf.h and watch_placer.c, but no probe shows it the large objects, so the
 * fourth watchpoint is on the runtime's count of their words.
 */
#pragma once

#include "userspace/recorder/stop_watcher.h"
#include "userspace/sources/alloc/budget.h"

struct stop_placer;

/* `interval_bytes` is the mean distance between samples. */
struct stop_placer *stop_placer_create(struct budget_terms terms);
/* Only once the sampler has stopped. */
void stop_placer_destroy(struct stop_placer *placer);
struct stop_watcher stop_placer_watcher(struct stop_placer *placer);
/* Whether the budget has been too little even for a run of samples. Any thread may ask. */
bool stop_placer_fell_behind(const struct stop_placer *placer);
