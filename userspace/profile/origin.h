/* Where a process's samples come from, as the labels that exports and pushes carry. */
#pragma once

#include "userspace/profile/profile.h"

enum {
    ORIGIN_MAX_LABELS = 4 + 64,
    ORIGIN_MAX_VALUE_BYTES = 2048, /* Pyroscope's limit */
};

/* service_name, host, cgroup and container, as far as they are known, and then the recording's own labels. */
struct origin {
    struct recording_label labels[ORIGIN_MAX_LABELS];
    size_t count;
    uint64_t hash; /* equal for equal labels */
};

/* New strings are kept in `strings`. */
void origin_of(const struct profile *profile, const struct recording_process *process, struct strings *strings,
               struct origin *origin);
/* The length and start of the systemd service that a cgroup is, without ".service"; or 0. */
size_t origin_service(const char *cgroup, const char **start);
/* Whether origin_of gives a label of this name by itself. */
bool origin_is_own_key(const char *key);
