/*
 * Self and total weight for each frame of one view, and who calls whom. It accumulates, so the samples may be dropped
 * after each function_table_add. A zeroed table is empty.
 */
#pragma once

#include "userspace/profile/view.h"

struct function_row {
    uint32_t frame;
    uint64_t self, total; /* weights; a stack counts once towards a total, however often the frame recurs */
    uint64_t self_samples, total_samples;
    uint64_t inferred; /* under --by owner: the part of `self` for which it had no frame */
    uint64_t guessed;  /* the part of that for which its name is a guess */
};

typedef VEC(struct function_row) function_rows;

struct function_call {
    uint32_t caller, callee; /* frames */
    uint64_t weight, samples;
    uint64_t last_stack; /* private */
};

struct function_table {
    bool with_calls;    /* set before the first addition, to fill `calls` */
    function_rows rows; /* by frame id; frames that no stack used have zeros */
    VEC(struct function_call) calls;
    uint64_t weight, samples;

    /* Private. */
    VEC(uint64_t) last_stack;
    uint64_t stacks;
    struct map call_index;
};

enum function_order {
    FUNCTION_ORDER_SELF,
    FUNCTION_ORDER_TOTAL,
    FUNCTION_ORDER_NAME,
};

void function_table_add_stack(struct function_table *table, const struct view *view, const struct view_stack *stack,
                              uint64_t weight, uint64_t samples);
/* Adds every sample that the view now selects. */
void function_table_add(struct function_table *table, struct view *view);
/* Empties the table, and keeps `with_calls`. */
void function_table_deinit(struct function_table *table);

/* Replaces `rows` with the used rows of code, or of closures under --by closure: no processes or splits. */
void function_table_list(const struct function_table *table, const struct view *view, enum function_order order,
                         function_rows *rows);
/* Replaces `rows` with a frame's direct callers, heaviest first. `total` is the weight of those calls. */
void function_table_callers(const struct function_table *table, uint32_t frame, function_rows *rows);
