/* One probe in one process. */
#pragma once

#include "userspace/sources/alloc/probe_plan.h"

#include <pthread.h>
#include <sys/types.h>

struct sampler_bpf;

/* Zeroed is no probe. */
struct probe_link {
    bool attached;
    struct bpf_link *perf; /* or NULL, if it is a link of the newer kind */
    int fd;
};

/* The process is `pid`, and `thread` its oldest living thread. False, with errno, if it fails. */
bool probe_link_attach(struct probe_link *link, const struct sampler_bpf *bpf, const struct planned_probe *probe,
                       pid_t pid, pid_t thread, const char *path);

/*
 * Whoever removes a probe then waits tens of milliseconds in the kernel, so each goes on a thread of its own, and none
 * holds up the next. Zeroed is idle.
 */
struct probe_remover {
    VEC(pthread_t) threads;
};

/* Leaves `link` as no probe. */
void probe_remover_add(struct probe_remover *remover, struct probe_link *link);
/* Waits until all are gone. */
void probe_remover_deinit(struct probe_remover *remover);
