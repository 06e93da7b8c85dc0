/*
 * The part of the store that has not been pushed, a window of chunks at a time. A window's bounds are saved before it
 * is sent, so that a daemon that was killed sends the very same one again.
 */
#pragma once

#include "userspace/profile/profile.h"
#include "userspace/tools/daemon/store.h"

struct backlog {
    const struct store *store;
    int position_fd, file_fd;
    uint64_t number;     /* of the file */
    uint64_t start, end; /* of the window in it; equal between windows */
    uint64_t fed;        /* how much of the file the profile has seen */
    struct profile *profile;
};

/* Carries on where the folder's last daemon left off, or else after the files that exist. */
MUST_CHECK struct error *backlog_init(struct backlog *backlog, const struct store *store);
void backlog_deinit(struct backlog *backlog);

/*
 * Puts the next window's samples in backlog->profile. It covers `span_ns`, or the rest of a file that is no longer
 * written; with `drain`, of any file. Files last written before `oldest_ns` are passed over. False if none is ready.
 */
bool backlog_next(struct backlog *backlog, uint64_t span_ns, uint64_t oldest_ns, bool drain);
/* The window needs no more sending. */
void backlog_done(struct backlog *backlog);
