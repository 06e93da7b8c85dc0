/* Which phase of ghc a stack is in, and which of its frames hold what is being compiled, from their modules' names. */
#pragma once

#include "symbolize/name.h"

#include <stdbool.h>

enum frame_trust {
    TRUST_MODULE = 1, /* a module that it holds is the one being compiled */
    TRUST_BINDER = 2, /* a binder that it holds is being worked on, and is no neighbour that waits its turn */
    TRUST_FAMILY = 4, /* a family that it holds is being reduced */
};

/* What one frame says. Zeroed says nothing. */
struct frame_meaning {
    uint32_t plugin; /* the caller's number for the plugin that it is part of, or 0 */
    uint16_t rule;   /* private */
    uint8_t trust;   /* enum frame_trust */
};

struct frame_meaning phases_meaning_of(const struct name *name);

/* Zero it, and show it each frame from the root on. */
struct phase_search {
    const char *phase; /* in the words of -ddump-timings, or NULL */
    uint32_t plugin;
    bool in_splice;
    bool outside_modules; /* the phase is no part of compiling any one module */
    bool in_core_passes;
};

void phases_see_frame(struct phase_search *search, struct frame_meaning meaning);
/* Whether a phase comes after the type checker, and takes longer the more code a module has. */
bool phases_work_on_code(const char *phase);
