/*
 * A recording that counts what the store could not take, at the times when it was taken, so that no report of those
 * times says that none was lost. Its room is set aside beforehand, and so it can be written while the disk is full.
 */
#pragma once

#include "userspace/profile/profile.h"
#include "userspace/tools/daemon/store.h"

/* Set `store`, and `fd` to -1, and zero the rest. */
struct loss_file {
    struct store *store;
    int fd;
    uint64_t size, number;             /* `number` is 0 until it is one of the store's recordings */
    struct recording_counters pending; /* not yet written, unless its time is 0 */
    uint64_t first_ns, written_ns;     /* monotonic */
};

/* In each call, `latest` holds the chunks that were last offered to the store, and may be NULL before any was. */

/* Sets the room aside, and catches up on what could not be written. Only a new segment can follow in the store. */
void loss_file_prepare(struct loss_file *file, const struct profile *latest);
/* The store has refused `latest`. */
void loss_file_add(struct loss_file *file, const struct profile *latest);
/* The store takes chunks again. */
void loss_file_finish(struct loss_file *file, const struct profile *latest);
/* Before the store is closed. What cannot be written stays pending, for after a reload. */
void loss_file_close(struct loss_file *file, const struct profile *latest);
