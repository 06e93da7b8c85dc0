/* Shared libraries that one command needs. Linking them would slow the start of every command, and widen its trust. */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct library_symbol {
    const char *name;
    void *pointer; /* to the function pointer that is filled in */
};

/* `package` is named in the error. The library stays loaded. */
MUST_CHECK struct error *library_load(const char *file, const char *package, const struct library_symbol *symbols,
                                      size_t count);
