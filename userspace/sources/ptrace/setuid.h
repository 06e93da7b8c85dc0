/*
 * The kernel gives a program none of its file's rights if it is traced as it starts. A hold lasts microseconds, but an
 * exec can begin within them.
 */
#pragma once

#include "userspace/sources/ptrace/hold.h"

/*
 * For a hold that is after an exec. If the file has rights to give, it has the thread repeat the exec as soon as it is
 * released, before any of the program runs. False if that was needed and could not be done.
 */
bool setuid_restore(const struct hold *hold);
