/*
 * Which packages of a file are the user's own: built with the program, and not installed under it. That is the
 * executable's package, and those that Cabal built in place, as it does the packages of a project.
 */
#pragma once

#include "base/strings.h"
#include "symbolize/names/evidence.h"

/* Zeroed is ready. */
struct own_packages {
    bool read;
    struct strings names;
    struct map own; /* by id in `names` */
};

/* `package` may be a guess. */
bool own_packages_include(struct own_packages *packages, struct evidence *evidence, const char *package);
bool own_packages_exist(struct own_packages *packages, struct evidence *evidence);
void own_packages_deinit(struct own_packages *packages);
