/* The allocation programs' part of the BPF object. */
#pragma once

#include "userspace/sources/alloc/options.h"

struct sampler_bpf;

/* Before loading: turns on the programs that are needed, and shrinks the maps that are not. */
void alloc_programs_configure(struct sampler_bpf *bpf, const struct alloc_options *options);
