#include "userspace/tools/stat/comparison.h"

#include "userspace/system/units.h"
#include "userspace/tools/stat/metrics.h"

#include <math.h>

/* Arguments, the environment and timer ticks move even the metrics that repeat by a little. */
#define ONE_RUN_TOLERANCE 0.002

static enum verdict judge(const struct result_comparison *comparison, const struct metric_change *change,
                          bool single_run)
{
    const struct ratio *ratio = &change->ratio;
    struct metric_traits traits = metric_traits(change->metric);
    if (single_run && (!traits.repeats || isnan(ratio->value)))
        return VERDICT_TOO_FEW_RUNS;
    int direction = ratio->direction;
    if (single_run)
        direction = (ratio->value > 1 + ONE_RUN_TOLERANCE) - (ratio->value < 1 - ONE_RUN_TOLERANCE);
    if (!direction)
        return VERDICT_NO_CHANGE;
    double drift = 1 + comparison->drift_percent / 100;
    if (traits.drifts && ratio->low < drift && ratio->high > 1 / drift)
        return VERDICT_WITHIN_DRIFT;
    return direction > 0 ? VERDICT_HIGHER : VERDICT_LOWER;
}

static bool is_measurement(const struct series *series)
{
    return !series_in_phase(series, PHASE_PARAM) && !series_in_phase(series, PHASE_FAILED);
}

static struct metric_change compare_series(const struct result_comparison *comparison, const struct series *before,
                                           const struct series *after)
{
    size_t before_count = before->values.count, after_count = after->values.count;
    /* A round that was cut short leaves one run without its partner. */
    bool paired = comparison->interleaved && MAX(before_count, after_count) - MIN(before_count, after_count) <= 1;
    if (paired)
        before_count = after_count = MIN(before_count, after_count);
    struct metric_change change = {
        .metric = before->metric,
        .before = statistics_summarize(before->values.items, before_count),
        .after = statistics_summarize(after->values.items, after_count),
        .ratio = statistics_ratio(before->values.items, before_count, after->values.items, after_count, paired),
    };
    change.verdict = judge(comparison, &change, MIN(before_count, after_count) < 2);
    return change;
}

/* One program of one set of results. */
struct side {
    const struct results *results;
    const char *program;
    const char *word;
    VEC(const struct series *) series;
};

/* The sides of all the programs, in their order. */
struct sides {
    VEC(struct side) all;
    struct map by_program;
};

static void sides_init(struct sides *sides, const struct results *results, const char *word)
{
    *sides = (struct sides){0};
    VEC_FOR_EACH (series, &results->series) {
        bool added;
        uint64_t *index =
            map_upsert(&sides->by_program, strings_hash(series->program, strlen(series->program)), &added);
        if (added) {
            *index = sides->all.count;
            VEC_PUSH(&sides->all, (struct side){results, series->program, word ?: series->program, {0}});
        }
        VEC_PUSH(&sides->all.items[*index].series, series);
    }
}

static const struct side *sides_find(const struct sides *sides, const char *program)
{
    const uint64_t *index = map_find(&sides->by_program, strings_hash(program, strlen(program)));
    return index && !strcmp(sides->all.items[*index].program, program) ? &sides->all.items[*index] : NULL;
}

static void sides_deinit(struct sides *sides)
{
    VEC_FOR_EACH (side, &sides->all)
        VEC_DEINIT(&side->series);
    VEC_DEINIT(&sides->all);
    map_deinit(&sides->by_program);
}

static void note_differences(struct result_comparison *comparison, const struct side *side, const struct side *other)
{
    SCOPED_FREE char *who =
        side->word == side->program ? xstrdup(side->program) : xasprintf("%s (%s)", side->program, side->word);
    size_t lone_count = 0, failed_count = 0;
    const char *lone = NULL;
    VEC_FOR_EACH (item, &side->series) {
        const struct series *series = *item;
        const char *param = series_in_phase(series, PHASE_PARAM), *value = param ? strstr(param, "//") : NULL;
        bool shared = results_find(other->results, other->program, series->metric);
        if (series_in_phase(series, PHASE_FAILED))
            failed_count = MAX(failed_count, series->values.count);
        else if (value && !shared)
            VEC_PUSH(&comparison->notes,
                     xasprintf("Only %s has %.*s=%s.", who, (int)(value - param), param, value + 2));
        else if (!param && !shared && !lone_count++)
            lone = metric_traits(series->metric).name;
    }
    if (lone_count)
        VEC_PUSH(&comparison->notes, xasprintf("Not compared: %zu metric%s that only %s has, such as %s.", lone_count,
                                               lone_count > 1 ? "s" : "", who, lone));
    if (failed_count)
        VEC_PUSH(&comparison->notes,
                 xasprintf("Left out: %zu failed run%s of %s.", failed_count, failed_count > 1 ? "s" : "", who));
}

static void add_pair(struct result_comparison *comparison, const struct side *before, const struct side *after)
{
    struct program_pair pair = {.before = before->program, .after = after->program};
    VEC_FOR_EACH (series, &before->series) {
        const struct series *partner = results_find(after->results, after->program, (*series)->metric);
        if (partner && is_measurement(partner))
            VEC_PUSH(&pair.changes, compare_series(comparison, *series, partner));
    }
    if (pair.changes.count)
        VEC_PUSH(&comparison->pairs, pair);
    note_differences(comparison, before, after);
    note_differences(comparison, after, before);
}

void comparison_of_rounds(const struct results *results, struct result_comparison *comparison)
{
    SCOPED(sides_deinit) struct sides sides;
    sides_init(&sides, results, NULL);
    *comparison = (struct result_comparison){.interleaved = true};
    for (size_t i = 1; i < sides.all.count; i++)
        add_pair(comparison, &sides.all.items[0], &sides.all.items[i]);
}

/* A ratio with a zero on either side has no logarithm, so that program is left out of the metric's mean. */
static void add_geometric_means(struct result_comparison *comparison)
{
    struct group {
        const char *metric;
        VEC(struct ratio) ratios;
    };
    SCOPED_VEC VEC(struct group) groups = {0};
    SCOPED_MAP struct map by_metric = {0};
    VEC_RESERVE(&groups, comparison->pairs.items[0].changes.count);
    VEC_FOR_EACH (pair, &comparison->pairs) {
        VEC_FOR_EACH (change, &pair->changes) {
            bool added;
            if (change->before.mean <= 0 || change->after.mean <= 0)
                continue;
            uint64_t *index = map_upsert(&by_metric, (uintptr_t)change->metric, &added);
            if (added) {
                *index = groups.count;
                VEC_PUSH(&groups, (struct group){.metric = change->metric});
            }
            VEC_PUSH(&groups.items[*index].ratios, change->ratio);
        }
    }
    VEC_FOR_EACH (group, &groups) {
        struct metric_change mean = {.metric = group->metric, .program_count = group->ratios.count};
        mean.ratio = statistics_geometric_mean(group->ratios.items, group->ratios.count);
        mean.verdict = judge(comparison, &mean, isnan(mean.ratio.low));
        if (mean.program_count > 1)
            VEC_PUSH(&comparison->geometric_means, mean);
        VEC_DEINIT(&group->ratios);
    }
}

static void note_lone_programs(struct result_comparison *comparison, const struct sides *sides,
                               const struct sides *others)
{
    VEC_FOR_EACH (side, &sides->all)
        if (!sides_find(others, side->program))
            VEC_PUSH(&comparison->notes, xasprintf("Not compared: %s, which only ran %s.", side->program, side->word));
}

struct error *comparison_of_files(const struct results *before, const struct results *after, double drift_percent,
                                  struct result_comparison *comparison)
{
    SCOPED(sides_deinit) struct sides olds;
    SCOPED(sides_deinit) struct sides news;
    sides_init(&olds, before, "before");
    sides_init(&news, after, "after");
    *comparison = (struct result_comparison){.drift_percent = drift_percent};
    if (!olds.all.count || !news.all.count)
        return error_create(ERROR_FAILURE, "the %s file holds no results", olds.all.count ? "second" : "first");
    if (olds.all.count == 1 && news.all.count == 1) {
        add_pair(comparison, olds.all.items, news.all.items);
    } else {
        VEC_FOR_EACH (side, &olds.all) {
            const struct side *partner = sides_find(&news, side->program);
            if (partner)
                add_pair(comparison, side, partner);
        }
        note_lone_programs(comparison, &olds, &news);
        note_lone_programs(comparison, &news, &olds);
    }
    if (!comparison->pairs.count)
        return error_create(ERROR_FAILURE,
                            "the files have no program and metric in common, failed runs aside\n%s\nRuns are matched "
                            "by the name that 'ghcprof stat -n' gives them.",
                            comparison->notes.count ? comparison->notes.items[0] : "They hold only parameters.");
    add_geometric_means(comparison);
    return NULL;
}

void comparison_deinit(struct result_comparison *comparison)
{
    VEC_FOR_EACH (pair, &comparison->pairs)
        VEC_DEINIT(&pair->changes);
    VEC_FOR_EACH (note, &comparison->notes)
        free(*note);
    VEC_DEINIT(&comparison->pairs);
    VEC_DEINIT(&comparison->geometric_means);
    VEC_DEINIT(&comparison->notes);
}

struct error *limit_parse(const char *text, limit_list *limits)
{
    const char *equals = strrchr(text, '=');
    if (!equals || equals == text)
        return error_create(ERROR_USAGE, "--fail-above takes METRIC=PERCENT, such as alloc=1 or wall=5, not '%s'",
                            text);
    struct limit limit = {.metric = text, .metric_length = (int)(equals - text)};
    TRY(units_parse_percent("--fail-above", equals + 1, INFINITY, &limit.percent));
    VEC_PUSH(limits, limit);
    return NULL;
}

struct limit_check {
    const char *word;
    double percent;
    const struct warnings *breaches;
    size_t matched, unjudged;
    enum limit_outcome outcome;
};

static void check_changes(struct limit_check *check, const char *program, metric_change_list *changes)
{
    VEC_FOR_EACH (change, changes) {
        if (!metric_matches(change->metric, check->word))
            continue;
        change->limited = true;
        check->matched++;
        check->unjudged += change->verdict == VERDICT_TOO_FEW_RUNS;
        /* A rise from zero is past any limit. The last term keeps rounding from failing a rise right at the limit. */
        double percent = isnan(change->ratio.value) ? INFINITY : (change->ratio.value - 1) * 100;
        if (percent <= check->percent + 1e-10)
            continue;
        if (change->verdict == VERDICT_WITHIN_DRIFT) {
            check->outcome = MAX(check->outcome, LIMIT_UNDECIDED);
            warnings_add(check->breaches,
                         "%s: cannot tell whether %s rose above the limit of %g%%, as drift could explain "
                         "its %.2f%%; interleave the runs: ghcprof stat -- OLD --vs NEW",
                         program, metric_traits(change->metric).name, check->percent, percent);
        }
        if (change->verdict != VERDICT_HIGHER)
            continue;
        change->above_limit = true;
        check->outcome = LIMIT_EXCEEDED;
        warnings_add(check->breaches, "%s: %s rose by %.2f%%, which is above the limit of %g%%", program,
                     metric_traits(change->metric).name, percent, check->percent);
    }
}

struct error *comparison_apply_limits(struct result_comparison *comparison, const limit_list *limits,
                                      const struct warnings *breaches, enum limit_outcome *outcome)
{
    SCOPED_ERROR struct error *error = NULL;
    *outcome = LIMIT_KEPT;
    VEC_FOR_EACH (limit, limits) {
        SCOPED_FREE char *word = xstrndup(limit->metric, (size_t)limit->metric_length);
        struct limit_check check = {.word = word, .percent = limit->percent, .breaches = breaches};
        VEC_FOR_EACH (pair, &comparison->pairs)
            check_changes(&check, pair->after, &pair->changes);
        check_changes(&check, "geometric mean", &comparison->geometric_means);
        *outcome = MAX(*outcome, check.outcome);
        if (!error && !check.matched)
            error = error_create(ERROR_FAILURE,
                                 "--fail-above: no metric named '%s' was measured on both sides; use a name from "
                                 "the table, or wall, cpu, alloc or memory",
                                 word);
        if (!error && check.unjudged)
            error = error_create(ERROR_FAILURE, "--fail-above: too few runs to judge '%s'; measure with -r 10", word);
    }
    return TAKE_POINTER(error);
}
