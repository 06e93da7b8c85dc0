/*
 * What code has to do with calls through class dictionaries, by its name. GHC compiles the use of a method to a small
 * function that picks it out of a dictionary, and code that is specialised never runs one.
 */
#pragma once

#include "userspace/profile/profile.h"

enum dispatch_part {
    DISPATCH_NONE,
    DISPATCH_LOOKUP,   /* it picks a method or a superclass out of a dictionary */
    DISPATCH_OVERHEAD, /* specialising removes it: unknown calls, boxed arithmetic, a monad transformer's plumbing */
    DISPATCH_LIBRARY,  /* any other Haskell that is not the user's */
};

/* Zeroed is empty. */
struct dispatch_names {
    struct strings strings;
    struct map instances; /* by a method of the user's: its one instance that has been seen, or 0 if there are more */
};

/* Show it every name before asking about any, as a class of the user's is known by its instances. */
void dispatch_names_add(struct dispatch_names *names, const struct name *name);
/* For a lookup it also gives the class, which lives as long as `names`. */
enum dispatch_part dispatch_part_of(struct dispatch_names *names, const struct name *name, bool own,
                                    const char **class_name);
void dispatch_names_deinit(struct dispatch_names *names);
