/*
 * What code has to do with calls through class dictionaries, by its name. Some code runs only for such a call: the
 * small function that picks a method out of a dictionary, and methods that are otherwise always inlined.
 */
#pragma once

#include "userspace/model/model.h"

enum dispatch_part {
    DISPATCH_NONE,
    DISPATCH_LOOKUP,   /* it is such code */
    DISPATCH_OVERHEAD, /* specialising removes it: unknown calls, boxed arithmetic, a monad transformer's plumbing */
    DISPATCH_OWN,      /* any other Haskell of the user's */
    DISPATCH_LIBRARY,  /* any other Haskell */
};

/* For a lookup it also gives the class, as a constant. */
enum dispatch_part dispatch_part_of(const struct name *name, bool own, const char **class_name);
