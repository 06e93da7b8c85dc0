/* Where the code of the package `main` ends, in an executable without symbols. */
#pragma once

#include "symbolize/names/evidence.h"

/*
 * GHC links the program's own modules straight after the entry point, then a C `main`, and then the packages. Gives the
 * highest address that is known to be before the packages, or 0.
 */
uint64_t main_package_end(struct evidence *evidence);
