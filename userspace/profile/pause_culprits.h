/* Whom each pause waited for, from the samples of -e pause that the profile holds. */
#pragma once

#include "userspace/profile/view.h"

struct pause_culprits {
    struct view *view;
    struct map frames, weights; /* by pause */
};

/* Of the query, only its choice of own code matters. */
void pause_culprits_init(struct pause_culprits *culprits, const struct profile *profile, const struct query *query);
void pause_culprits_deinit(struct pause_culprits *culprits);
/* The owner, or without one the function, that has at least half of the wait; or NULL. It lasts as they do. */
const char *pause_culprit(const struct pause_culprits *culprits, const struct recording_pause *pause);
