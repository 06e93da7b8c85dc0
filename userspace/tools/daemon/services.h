/* The vital signs of each service, for Prometheus. A service is what pushes call one. Any thread may use it. */
#pragma once

#include "userspace/profile/profile.h"

#include <pthread.h>

enum {
    SERVICES_MAX = 1000,
    SERVICES_KEPT_SECONDS = 3600, /* after a service's last process, so that a restart does not reset its counters */
    SERVICES_SILENT_SECONDS = 10, /* a process without a reading for this long has ended */
};

/* Zeroed is ready, as it is for a mutex. */
struct services {
    pthread_mutex_t lock;
    VEC(struct service) list;
    bool has_pauses;
};

void services_deinit(struct services *services);
/* Adds the vital signs and pauses that the profile holds now. */
void services_update(struct services *services, const struct profile *profile);
/* In Prometheus's text format. */
void services_print(struct services *services, FILE *out);
