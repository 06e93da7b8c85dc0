/* The text of GHC 9.14's stack annotations, where the program has already evaluated it. */
#pragma once

#include "userspace/heap/closure.h"

enum {
    ANNOTATION_MAX_CHARS = 120
};

/* `annotation` is the word after an ANN_FRAME's whole header. Gives cleaned UTF-8, which the caller frees, or NULL. */
char *annotation_text(struct remote *remote, uint64_t annotation);
