#include "userspace/profile/comparison.h"

#include "userspace/model/words.h"
#include "userspace/profile/control.h"
#include "userspace/profile/function_table.h"
#include "userspace/profile/renamed_program.h"

#include <math.h>

/* A caller that only passes a change on ranks below the function that has it as its own. */
#define SELF_PREFERENCE 1.15

static int strength_of(enum verdict verdict)
{
    return verdict_is_change(verdict) ? 2 : verdict != VERDICT_NO_CHANGE;
}

enum verdict comparison_row_verdict(const struct comparison_row *row)
{
    return strength_of(row->self.verdict) > strength_of(row->total.verdict) ? row->self.verdict : row->total.verdict;
}

static int compare_rows(const void *a, const void *b)
{
    const struct comparison_row *first = a, *second = b;
    return COMPARE(strength_of(comparison_row_verdict(second)), strength_of(comparison_row_verdict(first)))
        ?: COMPARE(second->evidence, first->evidence) ?: strcmp(first->frame.name, second->frame.name);
}

/* Gives how far it is from what the control did, in standard errors. */
static double judge_change(const struct change_test *test, struct weight_change *change)
{
    change->noise = significance_noise(test, change->weights);
    change->verdict = significance_judge(test, change->weights);
    double expected = change->weights.before * (verdict_is_change(change->verdict) ? test->control ?: 1 : 1);
    return fabs(change->weights.after - expected) / (significance_standard_error(test, change->weights) ?: 1);
}

static double sample_weight(const struct comparison_side *side)
{
    const struct view *view = side->view;
    if (!event_is_sampled(view->event))
        return 0;
    if (view->profile->folded)
        return side->scale * view->profile->folded_sample_weight;
    return side->scale * (view->sample_count ? (double)view->weight / (double)view->sample_count
                                             : (double)view->profile->period[view->event]);
}

static void judge_rows(struct comparison *comparison)
{
    const struct comparison_options *options = &comparison->options;
    bool drifts = !options->normalize && event_measures_time(comparison->unit_view->event);
    struct change_test *test = &comparison->test;
    *test = (struct change_test){
        .sample = {sample_weight(&comparison->before), sample_weight(&comparison->after)},
        .whole = comparison->total.weights,
        .deviations = significance_deviations(2 * comparison->rows.count),
        .whole_deviations = significance_deviations(1),
        .noise = event_is_sampled(comparison->unit_view->event) ? options->noise_percent / 100 : 0,
        .drift = drifts ? options->drift_percent / 100 : 0,
        .shares = options->normalize,
    };
    /* Each is a guess from one file, and the shorter file's may be wrong. The heavier invents no change. */
    if (comparison->before.view->profile->folded && comparison->after.view->profile->folded && !options->normalize)
        test->sample.before = test->sample.after = fmax(test->sample.before, test->sample.after);
    significance_judge_whole(test, test->drift > 0 ? control_find(comparison) : test->whole);
    comparison->total.verdict = test->whole_verdict;
    comparison->total.noise = significance_whole_noise(test);
    VEC_FOR_EACH (row, &comparison->rows) {
        double self = judge_change(test, &row->self), total = judge_change(test, &row->total);
        row->evidence = fmax(SELF_PREFERENCE * self, total);
    }
    VEC_SORT(&comparison->rows, compare_rows);
}

/* `numbers` has each row's index plus 1, by the id of its name. */
static void add_side(struct comparison *comparison, struct map *numbers, const struct function_table *table, bool after)
{
    struct comparison_side *side = after ? &comparison->after : &comparison->before;
    const struct view *view = side->view, *other = after ? comparison->before.view : comparison->after.view;
    SCOPED_VEC function_rows rows = {0};
    function_table_list(table, view, FUNCTION_ORDER_SELF, &rows);
    VEC_RESIZE(&side->row_numbers, view->frames.count);
    VEC_FOR_EACH (sums, &rows) {
        const struct view_frame *frame = &view->frames.items[sums->frame];
        /* A folded file does not say that its first frame is a process. */
        if (view->profile->folded && view_find_frame(other, FRAME_PROCESS, frame->name) != RECORDING_NONE)
            continue;
        uint64_t *number = map_upsert(numbers, strings_intern(&comparison->texts, frame->name), NULL);
        if (!*number)
            *number = comparison->rows.count + 1;
        VEC_RESIZE(&comparison->rows, MAX(comparison->rows.count, *number));
        side->row_numbers.items[sums->frame] = (uint32_t)*number;
        struct comparison_row *row = &comparison->rows.items[*number - 1];
        row->frame = *frame;
        *(after ? &row->self.weights.after : &row->self.weights.before) = side->scale * (double)sums->self;
        *(after ? &row->total.weights.after : &row->total.weights.before) = side->scale * (double)sums->total;
    }
}

static void match_rows(struct comparison *comparison)
{
    SCOPED(function_table_deinit) struct function_table before = {0};
    SCOPED(function_table_deinit) struct function_table after = {0};
    function_table_add(&before, comparison->before.view);
    function_table_add(&after, comparison->after.view);
    SCOPED_MAP struct map numbers = {0};
    add_side(comparison, &numbers, &before, false);
    add_side(comparison, &numbers, &after, true);
}

static uint64_t file_identity(const struct recording_file *file)
{
    if (*file->build_id)
        return strings_hash(file->build_id, strlen(file->build_id));
    const char *name = basename(file->path);
    uint64_t parts[] = {strings_hash(name, strlen(name)), file->bytes, file->modified_ns};
    return strings_hash(parts, sizeof(parts));
}

/* An unnamed procedure is known only by its address, which means nothing in another build. */
static void mark_rebuilt_files(struct profile *profile, const struct profile *other)
{
    SCOPED_MAP struct map others = {0};
    VEC_FOR_EACH (file, &other->files)
        map_upsert(&others, file_identity(&file->file), NULL);
    VEC_FOR_EACH (file, &profile->files)
        file->rebuilt = !other->folded && !map_find(&others, file_identity(&file->file));
}

static struct error *choose_event(const struct profile *before, const struct profile *after, struct query *query)
{
    if (query->has_event || query->by == UNIT_CLOSURE)
        return NULL;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        if (before->period[event] && after->period[event]) {
            query->has_event = true;
            query->event = event;
            return NULL;
        }
    }
    if (!before->samples.count || !after->samples.count)
        return NULL;
    return error_create(ERROR_FAILURE,
                        "BEFORE holds %s samples and AFTER holds %s samples; record both with the same -e",
                        event_kinds[query_event(query, before)].key, event_kinds[query_event(query, after)].key);
}

/* Without one name for both, a program's every stack would vanish and another's appear. */
static void create_views(struct comparison *comparison, const struct profile *before, const struct profile *after,
                         struct query queries[2])
{
    comparison->before.view = view_create(before, &queries[0]);
    comparison->after.view = view_create(after, &queries[1]);
    if (!renamed_program_find(comparison->before.view, comparison->after.view, &comparison->texts,
                              &queries[0].renamed_program, &queries[1].renamed_program))
        return;
    SCOPED_FREE char *both = xasprintf("%s → %s", queries[0].renamed_program, queries[1].renamed_program);
    queries[0].shown_program = queries[1].shown_program = strings_keep(&comparison->texts, both);
    view_destroy(comparison->before.view);
    view_destroy(comparison->after.view);
    comparison->before.view = view_create(before, &queries[0]);
    comparison->after.view = view_create(after, &queries[1]);
}

/* Against a folded file, whose counts are samples, a recording's time is counted in samples too. */
static double scale_to(const struct view *view, const struct view *unit_view)
{
    const struct profile *profile = view->profile, *unit_profile = unit_view->profile;
    double scale = pow(10, unit_profile->folded_decimals - profile->folded_decimals);
    bool to_samples = unit_profile->folded && !profile->folded && event_measures_time(view->event);
    return to_samples ? scale / (double)MAX(profile->period[view->event], 1) : scale;
}

static struct error *set_scales(struct comparison *comparison)
{
    struct comparison_side *before = &comparison->before, *after = &comparison->after;
    const struct profile *first = before->view->profile, *second = after->view->profile;
    bool finer = first->folded && (!second->folded || first->folded_decimals >= second->folded_decimals);
    const struct view *unit_view = comparison->unit_view = finer ? before->view : after->view;
    if (first->folded != second->folded && event_measures_time(unit_view->event) &&
        strcmp(view_unit(unit_view), "samples") != 0) {
        if (!comparison->options.normalize)
            return error_create(ERROR_USAGE, "the counts of the folded stacks are not samples, so they cannot be set "
                                             "against a recording's time; compare shares, with --normalize");
        unit_view = comparison->unit_view = after->view;
    }
    before->scale = scale_to(before->view, unit_view);
    after->scale = scale_to(after->view, unit_view);
    struct weight_pair *total = &comparison->total.weights;
    total->after = after->scale * (double)after->view->weight;
    if (comparison->options.normalize && before->view->weight && after->view->weight)
        before->scale = total->after / (double)before->view->weight;
    total->before = before->scale * (double)before->view->weight;
    return NULL;
}

struct error *comparison_create(struct profile *before, const struct query *before_query, struct profile *after,
                                const struct query *after_query, struct comparison_options options,
                                struct comparison **comparison)
{
    struct query queries[] = {*before_query, *after_query};
    TRY(choose_event(before, after, &queries[0]));
    TRY(choose_event(before, after, &queries[1]));
    mark_rebuilt_files(before, after);
    mark_rebuilt_files(after, before);

    SCOPED(comparison_destroy_scoped) struct comparison *result = xcalloc(1, sizeof(*result));
    result->options = options;
    create_views(result, before, after, queries);
    TRY(set_scales(result));
    match_rows(result);
    judge_rows(result);
    *comparison = TAKE_POINTER(result);
    return NULL;
}

static bool rose_by_more(const struct weight_change *change, enum verdict verdict, double allowed)
{
    return change->verdict == verdict && change->weights.after - change->weights.before > allowed;
}

enum limit_outcome comparison_check_limit(const struct comparison *comparison, double percent)
{
    double allowed = comparison->total.weights.before * percent / 100;
    if (!comparison->options.normalize) {
        if (rose_by_more(&comparison->total, VERDICT_HIGHER, allowed))
            return LIMIT_EXCEEDED;
        return rose_by_more(&comparison->total, VERDICT_WITHIN_DRIFT, allowed) ? LIMIT_UNDECIDED : LIMIT_KEPT;
    }
    VEC_FOR_EACH (row, &comparison->rows)
        if (rose_by_more(&row->total, VERDICT_HIGHER, allowed) || rose_by_more(&row->self, VERDICT_HIGHER, allowed))
            return LIMIT_EXCEEDED;
    return LIMIT_KEPT;
}

void comparison_destroy(struct comparison *comparison)
{
    if (!comparison)
        return;
    view_destroy(comparison->before.view);
    view_destroy(comparison->after.view);
    VEC_DEINIT(&comparison->before.row_numbers);
    VEC_DEINIT(&comparison->after.row_numbers);
    strings_deinit(&comparison->texts);
    VEC_DEINIT(&comparison->rows);
    free(comparison);
}
