/* The families and the names of GHC's closure types. */
#pragma once

#include "base/memory.h"
#include "bpf/layout.h"

#include <stdbool.h>

static inline bool closure_is_constructor(unsigned type)
{
    return type >= CLOSURE_CONSTR_FIRST && type <= CLOSURE_CONSTR_LAST;
}

static inline bool closure_is_function(unsigned type)
{
    return type >= CLOSURE_FUN_FIRST && type <= CLOSURE_FUN_STATIC;
}

static inline bool closure_is_thunk(unsigned type)
{
    return type >= CLOSURE_THUNK_FIRST && type <= CLOSURE_THUNK_SELECTOR;
}

/* A function or thunk that is not top-level. */
static inline bool closure_is_local(unsigned type)
{
    return type >= CLOSURE_FUN_FIRST && type <= CLOSURE_THUNK_SELECTOR && type != CLOSURE_FUN_STATIC &&
           type != CLOSURE_THUNK_STATIC;
}

static inline bool closure_is_frame(unsigned type)
{
    return (type >= CLOSURE_RET_BCO && type <= CLOSURE_STOP_FRAME) ||
           (type >= CLOSURE_ATOMICALLY_FRAME && type <= CLOSURE_CATCH_STM_FRAME) || type == CLOSURE_ANN_FRAME;
}

/* A return point of compiled code, which lies inside its procedure. */
static inline bool closure_is_continuation(unsigned type)
{
    return type == CLOSURE_RET_SMALL || type == CLOSURE_RET_BIG;
}

/* "FUN_STATIC", or "" for a number that GHC does not give to code. */
static inline const char *closure_type_name(unsigned type)
{
    static const char *const names[] = {[CLOSURE_CONSTR_FIRST] = "CONSTR",
                                        "CONSTR_1_0",
                                        "CONSTR_0_1",
                                        "CONSTR_2_0",
                                        "CONSTR_1_1",
                                        "CONSTR_0_2",
                                        "CONSTR_NOCAF",
                                        "FUN",
                                        "FUN_1_0",
                                        "FUN_0_1",
                                        "FUN_2_0",
                                        "FUN_1_1",
                                        "FUN_0_2",
                                        "FUN_STATIC",
                                        "THUNK",
                                        "THUNK_1_0",
                                        "THUNK_0_1",
                                        "THUNK_2_0",
                                        "THUNK_1_1",
                                        "THUNK_0_2",
                                        "THUNK_STATIC",
                                        "THUNK_SELECTOR",
                                        "BCO",
                                        "AP",
                                        "PAP",
                                        "AP_STACK",
                                        "IND",
                                        "IND_STATIC",
                                        "RET_BCO",
                                        "RET_SMALL",
                                        "RET_BIG",
                                        "RET_FUN",
                                        "UPDATE_FRAME",
                                        "CATCH_FRAME",
                                        "UNDERFLOW_FRAME",
                                        "STOP_FRAME",
                                        [CLOSURE_BLACKHOLE] = "BLACKHOLE",
                                        [CLOSURE_ATOMICALLY_FRAME] = "ATOMICALLY_FRAME",
                                        "CATCH_RETRY_FRAME",
                                        "CATCH_STM_FRAME",
                                        [CLOSURE_ANN_FRAME] = "ANN_FRAME"};
    return type < ARRAY_LENGTH(names) && names[type] ? names[type] : "";
}
