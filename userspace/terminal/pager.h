/* Showing a long text on a terminal. */
#pragma once

#include "userspace/system/invoker.h"

/* Runs $PAGER, or less, as the invoker. Where standard output is no terminal, or there is no pager, just prints. */
MUST_CHECK struct error *pager_show(const char *text, size_t length, const struct invoker *invoker);
