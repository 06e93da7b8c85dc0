/*
 * Every Haskell thread of a process, found with no symbols: the collector keeps a list of them for each generation.
 * The process may be running. Between two of its collections a list only grows, so taking it again is cheap.
 */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/heap/closure.h"

enum {
    CENSUS_MAX_THREADS = 1 << 20,
    CENSUS_MAX_GENERATIONS = 16,
    CENSUS_MAX_CAPABILITIES = 1024,
};

struct census_entry {
    uint64_t address;
    uint32_t id;
};

struct census_generation {
    uint64_t address;
    uint64_t epoch;                   /* the collections that could have moved its threads, when they were listed */
    VEC(struct census_entry) threads; /* oldest first */
};

struct census {
    struct remote remote;
    pid_t pid;
    uint64_t main_capability, variables_start, variables_end; /* runtime addresses */
    uint64_t initialised_start, initialised_end;
    struct census_generation generations[CENSUS_MAX_GENERATIONS];
    size_t generation_count;          /* 0 until they are found */
    VEC(struct census_entry) marking; /* threads that the non-moving collector has taken off the oldest list */
    bool oldest_relisted;
    VEC(uint64_t) capabilities;
    uint64_t progress_when_asleep;
    bool ended_in_scheduler; /* of a core file, whose `pid` is 0: a thread was in the scheduler's system call */
};

enum census_result {
    CENSUS_TAKEN,
    CENSUS_BUSY,      /* the runtime is collecting or scheduling; try again shortly */
    CENSUS_NOT_FOUND, /* the runtime has not started yet, or has ended */
    CENSUS_TOO_MANY,
};

/* `file` holds the runtime, with a confirmed layout. */
void census_init(struct census *census, pid_t pid, const struct file_info *file, uint64_t load_bias);
void census_deinit(struct census *census);

/* Whether it could be taken now. It reads no list during a collection, once it knows a capability. */
enum census_result census_check(struct census *census);
enum census_result census_take(struct census *census);
/* Makes the next take read every thread again, and so find every capability that one has moved to. */
void census_forget_threads(struct census *census);
/* Why it could not be taken, with the remedy. */
MUST_CHECK struct error *census_explain(pid_t pid, enum census_result result, uint64_t timeout_ns);
/* Whether the plain runtime's scheduler sleeps in this system call. */
bool census_is_scheduler_call(long number);
bool census_has_capability(const struct census *census, uint64_t address);
size_t census_count(const struct census *census);
/* The youngest generation comes first. */
struct census_entry census_entry(const struct census *census, size_t index);
/* How many collections have ended. */
uint64_t census_collections(struct census *census);
uint64_t census_major_collections(struct census *census);
/* What the generations held when the last collection ended. */
uint64_t census_generation_bytes(struct census *census);
