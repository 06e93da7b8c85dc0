/* Finding the program that a command's first word stands for. */
#pragma once

#include "userspace/system/invoker.h"

/* The file that a child of `invoker` would run for `word`, which the caller frees; or NULL, with errno set. */
char *path_search(const char *word, const struct invoker *invoker);
