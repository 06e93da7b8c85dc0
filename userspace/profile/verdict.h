/* Did it change? The answers that a comparison of profiles and one of stat's results both give. */
#pragma once

#include <stdbool.h>

enum verdict {
    VERDICT_NO_CHANGE,
    VERDICT_WITHIN_DRIFT, /* it differs, but a change in the machine's speed would look the same */
    VERDICT_TOO_FEW_RUNS,
    VERDICT_HIGHER,
    VERDICT_LOWER,
};

/* How a change stands to --fail-above. A later one overrules an earlier. */
enum limit_outcome {
    LIMIT_KEPT,
    LIMIT_UNDECIDED, /* the rise is above the limit, but within drift */
    LIMIT_EXCEEDED,
};

static inline bool verdict_is_change(enum verdict verdict)
{
    return verdict == VERDICT_HIGHER || verdict == VERDICT_LOWER;
}

/* As JSON has it. */
static inline const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_NO_CHANGE] = "no detectable change",
        [VERDICT_WITHIN_DRIFT] = "cannot tell",
        [VERDICT_TOO_FEW_RUNS] = "too few runs",
        [VERDICT_HIGHER] = "higher",
        [VERDICT_LOWER] = "lower",
    };
    return names[verdict];
}
