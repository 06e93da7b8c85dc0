/* The instructions of a runtime at which allocation and collections are probed, found by their bytes alone. */
#pragma once

#include "symbolize/code.h"
#include "symbolize/elf/image.h"

/* Searches around `return_to_sched_address`. `collect_address` is GarbageCollect, or 0. */
void sites_find(const struct image *image, uint64_t return_to_sched_address, uint64_t collect_address,
                struct runtime_sites *sites);
/* Where a probe meets each call of a C function once, at its start. */
uint64_t sites_entry_of(const struct image *image, uint64_t function_address);
