/* The loaded BPF programs and their maps. */
#pragma once

#include "base/buffer.h"
#include "bpf/protocol.h"
#include "userspace/recorder/alloc_options.h"

#include <stdbool.h>

struct programs;
struct sampler_bpf;

struct programs_options {
    uint64_t period_ns;
    uint32_t stack_bytes; /* up to MAX_STACK_BYTES */
    struct alloc_options alloc;
    bool only_own_user; /* other users' processes are only counted */
    bool without_closures, without_build_tags;
};

MUST_CHECK struct error *programs_create(const struct programs_options *options, struct programs **programs);
void programs_destroy(struct programs *programs);
DEFINE_SCOPED(struct programs, programs_destroy)

struct sampler_bpf *programs_bpf(const struct programs *programs);
int programs_tick_program(const struct programs *programs);
/* Readable when the ring is filling up. Records arrive without a wake-up before that. */
int programs_ring_fd(const struct programs *programs);
/* Moves the ring's records to the end of `records`, or, if that is NULL, drops them. Gives their number. */
size_t programs_drain(struct programs *programs, struct buffer *records);

void programs_set_hint(struct programs *programs, const struct process_key *key, const struct process_hint *hint);
void programs_teach(struct programs *programs, const uint64_t *constructors, size_t count);
/* Totals over all CPUs, since the start. */
struct counters programs_counters(const struct programs *programs);
/* The kernel function that holds `address`, or NULL. It lasts until the next call. */
const char *programs_kernel_name(struct programs *programs, uint64_t address);
