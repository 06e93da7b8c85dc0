/* One probe in one process. */
#pragma once

#include "userspace/sources/alloc/probe_plan.h"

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
/* The kernel waits tens of milliseconds for each probe that is removed, and can wait for many at once. */
void probe_links_destroy(struct probe_link *links, size_t count);
