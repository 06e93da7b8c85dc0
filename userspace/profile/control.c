#include "userspace/profile/control.h"

#include <math.h>

/* A function with a larger relative sampling error says nothing of a scatter of a few percent. */
#define LARGEST_USEFUL_ERROR 0.07
#define MEDIAN_OF_SQUARED_NORMAL 0.455
#define PAST_ONE_DEVIATION 0.317 /* the share of a normal distribution */

enum {
    LEAST_FUNCTIONS_FOR_SCATTER = 6,
    MOST_ROUNDS = 6, /* each is a pass over all samples */
};

/* A row's weights in the samples that are still in the control. */
struct control_row {
    struct weight_pair self, total;
    bool self_changed, total_changed; /* such samples leave it */
    uint64_t last_stack;
};

struct control_search {
    struct comparison *comparison;
    struct control_row *rows;
    struct weight_pair rest;
    uint64_t stacks;
};

typedef VEC(double) control_numbers;

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(control_numbers *numbers)
{
    VEC_SORT(numbers, compare_numbers);
    return numbers->items[(numbers->count - 1) / 2];
}

/*
 * A busy neighbour slows some code more than other code. Then most functions stray from the common factor by more than
 * sampling explains, whereas an edit moves a few, which medians pass over.
 */
static double measure_scatter(const struct comparison *comparison)
{
    const struct change_test *test = &comparison->test;
    SCOPED_VEC control_numbers ratios = {0}, variances = {0}, scratch = {0};
    VEC_FOR_EACH (row, &comparison->rows) {
        struct weight_pair self = row->self.weights;
        if (self.before <= 0 || self.after <= 0)
            continue;
        double variance = test->sample.before / self.before + test->sample.after / self.after;
        if (variance <= LARGEST_USEFUL_ERROR * LARGEST_USEFUL_ERROR) {
            VEC_PUSH(&ratios, log(self.after / self.before));
            VEC_PUSH(&scratch, log(self.after / self.before));
            VEC_PUSH(&variances, variance);
        }
    }
    if (ratios.count < LEAST_FUNCTIONS_FOR_SCATTER)
        return 0;
    double common = median(&scratch);
    double strays = 0, count = (double)ratios.count;
    for (size_t i = 0; i < ratios.count; i++) {
        double square = pow(ratios.items[i] - common, 2);
        strays += square > variances.items[i];
        scratch.items[i] = square - variances.items[i];
    }
    /* Sampling alone would often pass for a scatter among a few functions, and so hide real changes. */
    if (strays <= count * PAST_ONE_DEVIATION + 2 * sqrt(count * PAST_ONE_DEVIATION * (1 - PAST_ONE_DEVIATION)))
        return 0;
    return fmin(test->deviations * sqrt(fmax(median(&scratch), 0) / MEDIAN_OF_SQUARED_NORMAL), test->drift);
}

/* In standard errors, if the part changed against the rest of the control. Otherwise 0. */
static double evidence_against_rest(const struct control_search *search, struct weight_pair part)
{
    struct change_test test = search->comparison->test;
    struct weight_pair rest = {search->rest.before - part.before, search->rest.after - part.after};
    if (rest.before <= LEAST_CONTROL_SHARE * test.whole.before || rest.after <= LEAST_CONTROL_SHARE * test.whole.after)
        return 0;
    significance_set_control(&test, rest);
    if (!verdict_is_change(significance_judge(&test, part)))
        return 0;
    return fabs(part.after - part.before) / significance_standard_error(&test, part);
}

/* Callers come last and one at a time, since one that only passes a change on would take its steady callees along. */
static bool mark_changes(struct control_search *search)
{
    struct control_row *end = search->rows + search->comparison->rows.count, *clearest = NULL;
    bool any = false;
    for (struct control_row *row = search->rows; row < end; row++)
        if (evidence_against_rest(search, row->self) > 0)
            any = row->self_changed = true;
    double most = 0;
    for (struct control_row *row = search->rows; row < end && !any; row++) {
        double evidence = evidence_against_rest(search, row->total);
        if (evidence > most) {
            most = evidence;
            clearest = row;
        }
    }
    if (clearest)
        any = clearest->total_changed = true;
    return any;
}

static struct control_row *row_of(const struct control_search *search, const struct comparison_side *side,
                                  uint32_t frame)
{
    uint32_t number = frame < side->row_numbers.count ? side->row_numbers.items[frame] : 0;
    return number ? &search->rows[number - 1] : NULL;
}

static bool has_changed(const struct control_search *search, const struct comparison_side *side,
                        const struct view_stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct control_row *row = row_of(search, side, stack->frames[i]);
        if (row && (row->total_changed || (row->self_changed && i == stack->leaf)))
            return true;
    }
    return false;
}

static void add_weight(struct weight_pair *sum, struct weight_pair more)
{
    sum->before += more.before;
    sum->after += more.after;
}

static void count_side(struct control_search *search, const struct comparison_side *side, struct weight_pair unit)
{
    for (size_t i = 0; i < side->view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(side->view, i);
        struct view_stack stack = view_stack(side->view, sample);
        if (has_changed(search, side, &stack))
            continue;
        struct weight_pair weight = {unit.before * (double)sample->weight, unit.after * (double)sample->weight};
        add_weight(&search->rest, weight);
        search->stacks++;
        for (uint32_t j = 0; j < stack.depth; j++) {
            struct control_row *row = row_of(search, side, stack.frames[j]);
            if (!row)
                continue;
            if (j == stack.leaf)
                add_weight(&row->self, weight);
            if (row->last_stack != search->stacks)
                add_weight(&row->total, weight);
            row->last_stack = search->stacks;
        }
    }
}

static void count_again(struct control_search *search)
{
    const struct comparison *comparison = search->comparison;
    search->rest = (struct weight_pair){0};
    for (size_t i = 0; i < comparison->rows.count; i++)
        search->rows[i].self = search->rows[i].total = search->rest;
    count_side(search, &comparison->before, (struct weight_pair){.before = comparison->before.scale});
    count_side(search, &comparison->after, (struct weight_pair){.after = comparison->after.scale});
}

struct weight_pair control_find(struct comparison *comparison)
{
    comparison->test.scatter = measure_scatter(comparison);
    SCOPED_FREE struct control_row *rows = xcalloc(comparison->rows.count + 1, sizeof(*rows));
    for (size_t i = 0; i < comparison->rows.count; i++) {
        rows[i].self = comparison->rows.items[i].self.weights;
        rows[i].total = comparison->rows.items[i].total.weights;
    }
    struct control_search search = {.comparison = comparison, .rows = rows, .rest = comparison->test.whole};
    for (int round = 0; round < MOST_ROUNDS && mark_changes(&search); round++)
        count_again(&search);
    significance_set_control(&comparison->test, search.rest);
    return search.rest;
}
