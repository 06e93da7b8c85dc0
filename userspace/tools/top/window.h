/* The last few seconds of a live profile. Older samples are forgotten, so memory stays flat however long it runs. */
#pragma once

#include "userspace/profile/function_table.h"
#include "userspace/profile/vital_signs.h"

enum grouping {
    GROUP_FUNCTION,
    GROUP_MODULE,
    GROUP_PACKAGE,
    GROUP_LABEL,
    GROUP_OWNER,
    GROUP_COUNT,
};

enum {
    /* On a very busy machine the window gets shorter, to hold no more frames than this. */
    WINDOW_MAX_FRAMES = 16 << 20,
};

extern const char *const grouping_names[GROUP_COUNT];

struct window_sample {
    uint64_t weight;
    uint32_t process;
    uint32_t depth[GROUP_COUNT]; /* of its stacks, which follow one another in the step's frames */
    uint8_t event, activity;     /* a CPU sample has no stacks if another event is shown */
    bool complete, inferred;
};

/* What one window_advance took in. */
struct window_step {
    uint64_t duration_ns, lost;
    VEC(struct window_sample) samples;
    VEC(uint32_t) frames;
    VEC(struct recording_runtime) runtimes;
    VEC(struct recording_vitals) vitals; /* it owns their lists */
    VEC(struct recording_pause) pauses;
};

struct window {
    struct profile *profile; /* to be fed */
    struct view *views[GROUP_COUNT];
    enum event event; /* that the views show */
    uint64_t length_ns;
    VEC(struct window_step) steps; /* oldest first */
};

struct window_totals {
    uint64_t weight, by_activity[ACTIVITY_COUNT]; /* of CPU time */
    uint64_t shown_weight;
    uint64_t samples, incomplete;
    uint64_t allocated_bytes;
    bool has_allocation;
};

typedef VEC(struct window_totals) window_process_totals;

void window_init(struct window *window, enum event event, uint64_t length_ns);
void window_deinit(struct window *window);

/* Moves in all that the profile was fed, which covers `duration_ns`, and forgets what is now too old. */
void window_advance(struct window *window, uint64_t duration_ns);

uint64_t window_duration_ns(const struct window *window);
uint64_t window_lost(const struct window *window);
/* Below, `process` is one of the profile's, or RECORDING_NONE for all. */
struct window_totals window_totals(const struct window *window, uint32_t process);
/* Adds to `signs`. */
void window_vital_signs(const struct window *window, uint32_t process, struct vital_signs *signs);
/* Fills `totals`, which is empty, by process id. */
void window_totals_by_process(const struct window *window, window_process_totals *totals);
/* Adds to `table`. Its frames are those of views[grouping]; for labels, each stack is just its label. */
void window_add_to_table(const struct window *window, enum grouping grouping, uint32_t process,
                         struct function_table *table);
