/*
 * The part of the store that has not been queued for pushing, a window of chunks at a time. A window's bounds are saved
 * before it is handed out, so that after a kill the very same requests are made of it, and none is queued twice.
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
    uint64_t sampled_ns; /* monotonic: when the window starts */
    struct profile *profile;
};

/* The age past which a server takes no samples, and the time now on both clocks. */
struct age_limit {
    uint64_t now_ns, monotonic_now_ns, max_age_ns;
};

/* Both clocks must say so, since the wall clock may have jumped. A monotonic time yet to come is of an earlier boot. */
static inline bool age_limit_excludes(struct age_limit limit, uint64_t time_ns, uint64_t sampled_ns)
{
    return time_ns + limit.max_age_ns < limit.now_ns && limit.monotonic_now_ns - sampled_ns > limit.max_age_ns;
}

/* Carries on where the folder's last daemon left off, or else after the files that exist. */
MUST_CHECK struct error *backlog_init(struct backlog *backlog, const struct store *store);
void backlog_deinit(struct backlog *backlog);

/*
 * Puts the next window's samples in backlog->profile. It covers `span_ns`, or the rest of a file that is no longer
 * written; with `drain`, of any file. Files past the limit are passed over, and logged. False if none is ready.
 */
bool backlog_next(struct backlog *backlog, uint64_t span_ns, struct age_limit limit, bool drain);
/* The window has been queued. */
void backlog_done(struct backlog *backlog);
