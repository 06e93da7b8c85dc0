/*
 * Puts probes into the processes that are recorded, and into no others. It has a thread and a symbolizer of its own,
 * as a program is probed within milliseconds of its start only if nothing waits for the naming of samples. The kernel
 * takes the probes out when ghcprof ends, however it ends.
 */
#pragma once

#include "userspace/sources/alloc/probe_plan.h"

#include <sys/types.h>

struct prober;
struct sampler_bpf;

/* A file that a process has mapped, or is about to run. */
struct probe_target {
    pid_t pid;
    int fd; /* borrowed */
    const char *path;
    bool late; /* its code may have run since the recording began */
};

/* Where a counted function is. */
struct counted_function {
    dev_t device;
    uint64_t inode, file_offset;
};

/* `options` and `bpf` must outlive the prober. */
MUST_CHECK struct error *prober_create(const struct alloc_options *options, bool every_block,
                                       const struct symbolizer_options *symbolizer, const struct sampler_bpf *bpf,
                                       struct prober **prober);
/* Takes every probe out. Accepts NULL. */
void prober_destroy(struct prober *prober);

/* Probes the file before it returns. `has_runtime` is only ever set. */
MUST_CHECK struct error *prober_attach(struct prober *prober, const struct probe_target *target, bool *has_runtime);
/* Returns at once, and failures become warnings. Any thread may call it. */
void prober_offer(struct prober *prober, const struct probe_target *target);
/* Has the probes of these kinds, one bit each, taken out of the process, and any others put back. Returns at once. */
void prober_withdraw(struct prober *prober, pid_t pid, uint32_t kinds);
/* Whether this kind has been withdrawn and is not back yet. */
bool prober_lacks(struct prober *prober, pid_t pid, enum probe_kind kind);

/* False if no probed file has the function with this index. With a `pid`, only that process's files count. */
bool prober_find_counted(struct prober *prober, pid_t pid, size_t index, struct counted_function *function);
/* Returns once all that was offered has been dealt with. */
void prober_wait(struct prober *prober);
/* Passes on the warnings since the previous call. */
void prober_pass_warnings(struct prober *prober, const struct warnings *warnings);
/* Lets go of a process that has ended. */
void prober_forget(struct prober *prober, pid_t pid);
