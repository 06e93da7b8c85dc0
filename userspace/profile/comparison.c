#include "userspace/profile/comparison.h"

#include "userspace/model/words.h"
#include "userspace/profile/function_table.h"

#include <math.h>

#define FALSE_ALARM_CHANCE 0.01 /* for the whole table */
/*
 * In multiples of noise_percent: how far the machine's speed may have moved, where the rest of the program shows it and
 * where not. A busy neighbour slows some code and leaves other code alone, so the latter is always allowed.
 */
#define SEEN_DRIFT 3.0
#define UNSEEN_DRIFT 1.5
#define LEAST_REST 0.1 /* of the total, for the rest of the program to show the machine's speed */
/* A caller that only passes a change on ranks below the function that has it as its own. */
#define SELF_PREFERENCE 1.15

struct judge {
    struct comparison *comparison;
    double sample_before, sample_after; /* the scaled weight of one sample */
    double critical_z;
};

/* The factor by which BEFORE may have moved, towards AFTER, because the whole machine ran faster or slower. */
static double drift_factor(const struct comparison *comparison, const struct weight_change *change)
{
    const struct weight_change *total = &comparison->total;
    enum event event = comparison->after->event;
    if (comparison->options.normalize || !event_measures_time(event))
        return 1;
    double noise = comparison->options.noise_percent / 100;
    double rest_before = total->before - change->before, rest_after = total->after - change->after;
    bool grew = change->after > change->before;
    bool has_rest = rest_before > LEAST_REST * total->before && rest_after > LEAST_REST * total->after;
    double seen = !has_rest ? 1 : grew ? rest_after / rest_before : rest_before / rest_after;
    double drift = fmin(fmax(seen, 1 + UNSEEN_DRIFT * noise), 1 + SEEN_DRIFT * noise);
    return grew ? drift : 1 / drift;
}

/* A count of samples is taken as Poisson. Gives the difference in standard errors. */
static double judge_change(const struct judge *judge, struct weight_change *change)
{
    const struct comparison *comparison = judge->comparison;
    double difference = fabs(change->after - change->before);
    change->sampling_error = sqrt((change->before + change->after) / 2 * (judge->sample_before + judge->sample_after));
    double least = comparison->after->event == EVENT_CALLS ? 0 : comparison->options.noise_percent / 100;
    change->noise = fabs(drift_factor(comparison, change) - 1) * change->before +
                    hypot(judge->critical_z * change->sampling_error, least * change->before);
    change->significant = difference > change->noise;
    return change->sampling_error > 0 ? difference / change->sampling_error : difference;
}

static double sample_weight(const struct view *view, double scale)
{
    if (view->event == EVENT_CALLS)
        return 0;
    return scale * (view->sample_count ? (double)view->weight / (double)view->sample_count
                                       : (double)view->profile->period[view->event]);
}

static bool is_significant(const struct comparison_row *row)
{
    return row->self.significant || row->total.significant;
}

static int compare_rows(const void *a, const void *b)
{
    const struct comparison_row *first = a, *second = b;
    if (is_significant(first) != is_significant(second))
        return is_significant(first) ? -1 : 1;
    return COMPARE(second->evidence, first->evidence) ?: strcmp(first->frame.name, second->frame.name);
}

static void judge_rows(struct comparison *comparison)
{
    struct judge judge = {
        .comparison = comparison,
        .sample_before = sample_weight(comparison->before, comparison->before_scale),
        .sample_after = sample_weight(comparison->after, comparison->after_scale),
        /* A bound on the normal tail, shared among two tests a row. */
        .critical_z = sqrt(2 * log(2 * (double)(comparison->rows.count + 1) / FALSE_ALARM_CHANCE)),
    };
    judge_change(&judge, &comparison->total);
    VEC_FOR_EACH (row, &comparison->rows) {
        double self = judge_change(&judge, &row->self), total = judge_change(&judge, &row->total);
        row->evidence = fmax(SELF_PREFERENCE * self, total);
    }
    VEC_SORT(&comparison->rows, compare_rows);
}

struct row_index {
    struct strings names;
    struct map numbers; /* by the id of the name: the row's index plus 1 */
};

static void add_side(struct comparison *comparison, struct row_index *index, const struct function_table *table,
                     bool after)
{
    const struct view *view = after ? comparison->after : comparison->before;
    const struct view *other = after ? comparison->before : comparison->after;
    double scale = after ? comparison->after_scale : comparison->before_scale;
    SCOPED_VEC function_rows rows = {0};
    function_table_list(table, view, FUNCTION_ORDER_SELF, &rows);
    VEC_FOR_EACH (sums, &rows) {
        const struct view_frame *frame = &view->frames.items[sums->frame];
        /* A folded file does not say that its first frame is a process. */
        if (view->profile->folded && view_find_frame(other, FRAME_PROCESS, frame->name) != RECORDING_NONE)
            continue;
        uint64_t *number = map_upsert(&index->numbers, strings_intern(&index->names, frame->name), NULL);
        if (!*number)
            *number = comparison->rows.count + 1;
        VEC_RESIZE(&comparison->rows, MAX(comparison->rows.count, *number));
        struct comparison_row *row = &comparison->rows.items[*number - 1];
        row->frame = *frame;
        *(after ? &row->self.after : &row->self.before) = scale * (double)sums->self;
        *(after ? &row->total.after : &row->total.before) = scale * (double)sums->total;
    }
}

static void match_rows(struct comparison *comparison)
{
    SCOPED(function_table_deinit) struct function_table before = {0};
    SCOPED(function_table_deinit) struct function_table after = {0};
    function_table_add(&before, comparison->before);
    function_table_add(&after, comparison->after);
    struct row_index index = {0};
    add_side(comparison, &index, &before, false);
    add_side(comparison, &index, &after, true);
    strings_deinit(&index.names);
    map_deinit(&index.numbers);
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

/* Against a folded file, whose counts are samples, a recording's time is counted in samples too. */
static double scale_to(const struct view *view, const struct view *unit_view)
{
    return strcmp(view_unit(view), view_unit(unit_view)) ? 1 / (double)MAX(view->profile->period[view->event], 1) : 1;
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

    struct comparison *result = *comparison = xcalloc(1, sizeof(*result));
    result->options = options;
    result->before = view_create(before, &queries[0]);
    result->after = view_create(after, &queries[1]);
    result->unit_view = before->folded ? result->before : result->after;
    result->before_scale = scale_to(result->before, result->unit_view);
    result->after_scale = scale_to(result->after, result->unit_view);
    result->total.after = result->after_scale * (double)result->after->weight;
    if (options.normalize && result->before->weight && result->after->weight)
        result->before_scale = result->total.after / (double)result->before->weight;
    result->total.before = result->before_scale * (double)result->before->weight;
    match_rows(result);
    judge_rows(result);
    return NULL;
}

bool comparison_exceeds(const struct comparison *comparison, double percent)
{
    const struct weight_change *total = &comparison->total;
    double allowed = total->before * percent / 100;
    if (!comparison->options.normalize)
        return total->after - total->before > fmax(allowed, 2 * total->sampling_error);
    VEC_FOR_EACH (row, &comparison->rows)
        if ((row->total.significant && row->total.after - row->total.before > allowed) ||
            (row->self.significant && row->self.after - row->self.before > allowed))
            return true;
    return false;
}

void comparison_destroy(struct comparison *comparison)
{
    if (!comparison)
        return;
    view_destroy(comparison->before);
    view_destroy(comparison->after);
    VEC_DEINIT(&comparison->rows);
    free(comparison);
}
