/*
 * Has the kernel run the programs that read a runtime's counters at each fork, exec and exit, and the one for
 * sleeping threads of -e pause. They write to no process. Where the kernel has no such hook, a process's totals stop at
 * its last sample.
 */
#pragma once

#include "base/vec.h"

struct sampler_bpf;

/* Zeroed is empty. */
struct lifecycle {
    VEC(struct bpf_link *) links;
};

void lifecycle_attach(const struct sampler_bpf *bpf, struct lifecycle *lifecycle);
void lifecycle_deinit(struct lifecycle *lifecycle);
