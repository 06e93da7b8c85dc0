/* The thread that sends the store's samples to a server. Sampling never waits for it. */
#pragma once

#include "userspace/tools/daemon/config.h"
#include "userspace/tools/daemon/metrics.h"
#include "userspace/tools/daemon/store.h"

struct pusher;

/* Everything that it is given must outlive it. `warnings` is called on its thread. */
MUST_CHECK struct error *pusher_start(const struct config *config, const struct store *store, struct metrics *metrics,
                                      const struct warnings *warnings, struct pusher **pusher);
/*
 * It has a few seconds for the request under way, which would otherwise be repeated, and with `drain` for the rest. A
 * later daemon sends what is left. Accepts NULL.
 */
void pusher_destroy(struct pusher *pusher, bool drain);
