/* The user who ran ghcprof: under sudo, the one who ran sudo. Files are opened and commands run as that user. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
    bool through_sudo; /* ghcprof is root and the invoker is not */
    uid_t uid;
    gid_t gid;
    VEC(gid_t) groups;
};

void invoker_init(struct invoker *invoker);
void invoker_deinit(struct invoker *invoker);

/* Until invoker_leave_files, the calling thread has only the invoker's rights to files, and creates them as theirs. */
void invoker_enter_files(const struct invoker *invoker);
void invoker_leave_files(const struct invoker *invoker);

/*
 * The environment that the invoker had before sudo or the loader changed it, as one allocation, or NULL if neither
 * did or it cannot be read. The invoker controls it: apply it only after invoker_become.
 */
char **invoker_environment(const struct invoker *invoker);
/* A variable's value in `environment`, which may be NULL, or else in ghcprof's own. */
const char *invoker_variable(char *const *environment, const char *name);
/* Gives up root, or borrowed capabilities, for good. Returns 0 or an errno, and is safe between fork and exec. */
int invoker_become(const struct invoker *invoker);
