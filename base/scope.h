/* Scope guards: a variable marked with one is released when it goes out of scope. */
#pragma once

#include "base/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SCOPED(release) __attribute__((cleanup(release)))

/* Defines `destroy##_scoped`, so that `SCOPED(destroy##_scoped) type *x` works. */
#define DEFINE_SCOPED(type, destroy)                                                                                   \
    static inline void destroy##_scoped(__typeof__(type) **pointer)                                                    \
    {                                                                                                                  \
        if (*pointer)                                                                                                  \
            destroy(*pointer);                                                                                         \
    }

static inline void free_scoped(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_scoped(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

DEFINE_SCOPED(FILE, fclose)
DEFINE_SCOPED(struct error, error_destroy)

#define SCOPED_FREE SCOPED(free_scoped)
#define SCOPED_FD SCOPED(close_scoped)
#define SCOPED_FILE SCOPED(fclose_scoped)
#define SCOPED_ERROR SCOPED(error_destroy_scoped)

/* Takes a value out of its guard. */
#define TAKE_POINTER(variable)                                                                                         \
    ({                                                                                                                 \
        __typeof__(variable) taken = (variable);                                                                       \
        (variable) = NULL;                                                                                             \
        taken;                                                                                                         \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
