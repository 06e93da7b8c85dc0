/* Whether code has an object at hand: among its variables, or those of the closures and boxes that it holds. */
#pragma once

#include "userspace/heap/closure.h"

enum {
    POINTER_SEARCH_MAX_FIELDS = 8 /* of each closure */
};

/* Through at most `steps` closures, this one included. It enters no data structure and no mutable object. */
bool pointer_search_closure(struct remote *remote, uint64_t pointer, uint64_t target, unsigned steps);
/* From the pointers of the small frame at the start of `words`. */
bool pointer_search_frame(struct remote *remote, const uint64_t *words, size_t count, uint64_t target, unsigned steps);
