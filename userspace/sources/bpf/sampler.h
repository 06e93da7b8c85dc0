/* The loaded BPF programs and their maps. */
#pragma once

#include "base/buffer.h"
#include "bpf/protocol.h"
#include "userspace/sources/alloc/options.h"

#include <stdbool.h>

struct sampler;
struct sampler_bpf;

enum {
    SAMPLER_DEFAULT_STACK_BYTES = 64 << 10,
    SAMPLER_MIN_STACK_BYTES = 16 << 10
};

struct sampler_options {
    uint64_t period_ns;
    uint32_t stack_bytes; /* up to MAX_STACK_BYTES */
    struct alloc_options alloc;
};

MUST_CHECK struct error *sampler_create(const struct sampler_options *options, struct sampler **sampler);
void sampler_destroy(struct sampler *sampler);
DEFINE_SCOPED(struct sampler, sampler_destroy)

struct sampler_bpf *sampler_bpf(const struct sampler *sampler);
int sampler_tick_program(const struct sampler *sampler);
/* Readable when the ring is filling up. Records arrive without a wake-up before that. */
int sampler_ring_fd(const struct sampler *sampler);
/* Moves the ring's records to the end of `records`, or, if that is NULL, drops them. Gives their number. */
size_t sampler_drain(struct sampler *sampler, struct buffer *records);

void sampler_set_verdict(struct sampler *sampler, const struct process_key *key, const struct process_verdict *verdict);
/* Totals over all CPUs, since the start. */
struct counters sampler_counters(const struct sampler *sampler);
/* The kernel function that holds `address`, or NULL. It lasts until the next call. */
const char *sampler_kernel_name(struct sampler *sampler, uint64_t address);
