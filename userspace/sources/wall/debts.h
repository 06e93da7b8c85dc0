/* One process's wall-clock time in running threads, which waits for a CPU tick to say where they were. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct wall_debt {
    uint32_t capability, thread;
    int64_t allocated_bytes; /* that thread's, when it was last seen running */
    uint64_t weight_ns, time_ns;
};

/* Zeroed is ready. */
struct wall_debts {
    bool watched;
    VEC(struct wall_debt) list; /* one for each capability */
};
