/* The function that is annotated, and where in it the samples fell. */
#pragma once

#include "userspace/profile/view.h"

/* `self` fell there; `calls` fell in what was called from there. */
struct heat {
    uint64_t self, calls;
};

struct hot_spot {
    const struct recording_location *location;
    uint32_t process; /* one that ran it */
    struct heat heat;
};

/* Zeroed is empty. */
struct subject {
    const char *name;
    struct view *view;
    VEC(struct hot_spot) spots;
    struct heat heat;
    uint64_t self_samples;
    struct strings names; /* private */
};

/* `wanted` is a name, or any part that only one has. The function's local bindings are part of it. */
MUST_CHECK struct error *subject_init(struct subject *subject, const struct profile *profile, const struct query *query,
                                      const char *wanted);
void subject_deinit(struct subject *subject);
/* Whether a frame of this name is the subject or one of its local bindings. */
bool subject_covers(const struct subject *subject, const char *function);
