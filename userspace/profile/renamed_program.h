/* Finds a program that has another name on each side of a comparison, such as app-old and app-new. */
#pragma once

#include "userspace/profile/view.h"

/* The names are kept in `texts`. False if there is no such program. */
bool renamed_program_find(const struct view *before, const struct view *after, struct strings *texts,
                          const char **old_name, const char **new_name);
