/*
 * Where the user's own code mentions a top-level function: by a jump to it, or by taking its closure. A tail call and a
 * library's thunk leave no frame of the caller, but the call is still there in its code.
 */
#pragma once

#include "symbolize/names/own_packages.h"
#include "symbolize/names/region.h"

struct own_use {
    uint64_t target_address; /* the function's entry */
    uint64_t address;
};

/* Zeroed is ready. The uses are gathered when they are first asked for. */
struct own_uses {
    bool read;
    VEC(struct own_use) list;                       /* by target */
    uint64_t start_address, end_address, own_bytes; /* of the modules that were read */
};

struct own_uses_input {
    struct regions *regions;
    struct evidence *evidence;
    struct own_packages *packages;
};

enum {
    OWN_USES_MOST = 48
};

/*
 * The places in own code that use the top-level procedure around `address`; with `indirect`, also those that use a
 * procedure of its module that leads there. Gives 0 also if there are too many to tell anything.
 */
size_t own_uses_find(struct own_uses *uses, const struct own_uses_input *input, uint64_t address, bool indirect,
                     uint64_t found[OWN_USES_MOST]);
/* Does nothing the second time. */
void own_uses_gather(struct own_uses *uses, const struct own_uses_input *input);
void own_uses_deinit(struct own_uses *uses);
