/*
 * The ptrace sampler, which needs no privilege: neither a capability nor perf events. A thread of its own takes a tick
 * at each period, and queues the records and the changes that it finds. docs/without-root.md has the method.
 */
#pragma once

#include "userspace/process/target.h"
#include "userspace/recorder/sampler.h"
#include "userspace/recorder/sampling.h"

/* Everything that it points at must outlive the sampler. */
struct tracer_options {
    const struct target *target; /* which does not span the CPUs */
    pid_t held_child;            /* the target's command, before its exec; or 0 */
    const struct sampling *sampling;
    struct file_table *files;
    const struct warnings *warnings; /* they are passed on by `count` */
};

/* Whether this user can sample this target here, found out before anything starts. */
MUST_CHECK struct error *tracer_check(const struct target *target);
/* No other thread may exist yet. A command's orphans become ghcprof's children, and the caller must wait for them. */
struct sampler *tracer_create(const struct tracer_options *options);
