/* ghcprof diff: what changed between two profiles, or two of stat's result files. */
#include "userspace/commands/command.h"
#include "userspace/commands/query_options.h"
#include "userspace/formats/comparison_output.h"
#include "userspace/formats/format.h"
#include "userspace/profile/moment.h"
#include "userspace/system/output_file.h"
#include "userspace/system/units.h"
#include "userspace/tools/stat/file_diff.h"
#include "userspace/tools/stat/result_file.h"

#include <math.h>
#include <sys/stat.h>

enum {
    OPTION_BEFORE = 0x100,
    OPTION_AFTER,
    OPTION_NORMALIZE,
    OPTION_NOISE,
    OPTION_FAIL_ABOVE,
    OPTION_DRIFT,
};

enum diff_side {
    BEFORE,
    AFTER,
    SIDES,
};

struct diff {
    const char *operands[SIDES];
    size_t operand_count;
    const char *ranges[SIDES];
    const char *format, *output; /* `format` is NULL until it is known */
    VEC(const char *) limits;
    bool summarize, drift_given;
    bool two_columns; /* both sides are in one folded file */
    double drift_percent;
    struct query query;
    struct comparison_options comparison;
};

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "text (default), markdown, json, folded, svg or html", 0},
    {"output", 'o', "FILE", 0,
     "Write here, and not to standard output. Without -f the suffix picks the format: .txt, .md, .json, .folded, .svg "
     "or .html",
     0},
    {"before", OPTION_BEFORE, "SINCE..UNTIL", 0, "Only this time range of BEFORE; either end may be left out", 0},
    {"after", OPTION_AFTER, "SINCE..UNTIL", 0, "Only this time range of AFTER", 0},
    {"normalize", OPTION_NORMALIZE, NULL, 0, "Compare shares, for profiles of different lengths", 0},
    {"noise", OPTION_NOISE, "PERCENT", 0,
     "How much a function's cost varies from run to run, beyond sampling error (default: 10)", 0},
    {"fail-above", OPTION_FAIL_ABOVE, "PERCENT", 0,
     "Exit with 3 if the total grew by more than this, or with 4 if drift could explain that. For result files it is "
     "METRIC=PERCENT, and may repeat",
     0},
    {"summarize", 's', NULL, 0, "For result files: show every metric, not only the main ones", 0},
    {"drift", OPTION_DRIFT, "PERCENT", 0,
     "How far the machine's speed may differ between the sides (default: 3 times --noise; for result files, 3)", 0},
    {0},
};

static struct error *choose_format(struct diff *diff)
{
    if (diff->format)
        return NULL;
    const char *suffix = strrchr(basename(diff->output), '.');
    if (!suffix || !strcmp(suffix, ".txt"))
        diff->format = "text";
    else if (!strcmp(suffix, ".md"))
        diff->format = "markdown";
    else if (format_by_path(diff->output))
        diff->format = format_by_path(diff->output)->name;
    else
        return error_create(ERROR_USAGE,
                            "cannot tell the format of %s: name it with -f, or end the name in .txt, .md, .json, "
                            ".folded, .svg or .html",
                            diff->output);
    return NULL;
}

static struct error *sides_are_missing(void)
{
    return error_create(ERROR_USAGE, "give BEFORE and AFTER, one profile with both --before and --after, or one file "
                                     "of folded stacks with two counts on each line");
}

static struct error *finish_options(struct diff *diff)
{
    diff->two_columns = diff->operand_count == 1 && !diff->ranges[BEFORE] && !diff->ranges[AFTER];
    if (diff->two_columns || (diff->operand_count == 1 && diff->ranges[BEFORE] && diff->ranges[AFTER]))
        diff->operands[diff->operand_count++] = diff->operands[BEFORE];
    if (diff->operand_count < SIDES)
        return sides_are_missing();
    TRY(output_file_check_not_input(diff->output, diff->operands, SIDES));
    return choose_format(diff);
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct diff *diff = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &diff->query;
        return 0;
    case 'f':
        diff->format = value;
        return 0;
    case 'o':
        diff->output = value;
        return 0;
    case OPTION_BEFORE:
    case OPTION_AFTER:
        diff->ranges[key == OPTION_AFTER] = value;
        return 0;
    case OPTION_NORMALIZE:
        diff->comparison.normalize = true;
        return 0;
    case OPTION_NOISE:
        command_check_option(state, units_parse_percent("--noise", value, 100, &diff->comparison.noise_percent));
        return 0;
    case OPTION_FAIL_ABOVE:
        VEC_PUSH(&diff->limits, value);
        return 0;
    case 's':
        diff->summarize = true;
        return 0;
    case OPTION_DRIFT:
        diff->drift_given = true;
        command_check_option(state, units_parse_percent("--drift", value, INFINITY, &diff->drift_percent));
        return 0;
    case ARGP_KEY_ARG:
        if (diff->operand_count == SIDES)
            argp_error(state, "give only BEFORE and AFTER; to merge recordings, join their names with commas");
        else
            diff->operands[diff->operand_count++] = value;
        return 0;
    case ARGP_KEY_END:
        command_check_option(state, finish_options(diff));
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "BEFORE AFTER\nPROFILE --before RANGE --after RANGE\nTWO-COLUMNS.folded",
    .doc = "Show what changed between two profiles. Each is a recording, a daemon's folder or a file of folded stacks; "
           "several joined by commas are merged. It also compares two result files of `ghcprof stat`.\v"
           "Examples:\n"
           "  ghcprof diff ghcprof.data.old ghcprof.data\n"
           "  ghcprof diff before.data after.data -o change.svg\n"
           "  ghcprof diff a1.data,a2.data b1.data,b2.data -e alloc -f json\n"
           "  ghcprof diff before.json after.json --fail-above alloc=1\n"
           "  ghcprof diff /var/lib/ghcprof --before 02:50..03:00 --after 03:00..03:10",
    .children = (const struct argp_child[]){{.argp = &query_argp}, {0}},
};

static struct error *load_side(const struct diff *diff, enum diff_side side, struct query *query,
                               struct profile **profile)
{
    *query = diff->query;
    if (diff->two_columns)
        query->folded_column = side == BEFORE ? FOLDED_BEFORE : FOLDED_AFTER;
    if (diff->ranges[side])
        TRY(moment_parse_range(side == BEFORE ? "--before" : "--after", diff->ranges[side], realtime_ns(), query));
    SCOPED_FREE char *copy = xstrdup(diff->operands[side]);
    SCOPED_VEC VEC(const char *) paths = {0};
    struct stat status;
    const char *separators = stat(copy, &status) ? "," : "";
    for (char *rest = copy, *path; (path = strsep(&rest, separators));)
        VEC_PUSH(&paths, path);
    TRY(query_load_profile(query, paths.items, paths.count, profile));
    return diff->two_columns && !(*profile)->folded_two_columns ? sides_are_missing() : NULL;
}

typedef struct error *comparison_writer(const struct comparison *comparison, FILE *out);

static comparison_writer *find_writer(const char *name)
{
    const struct format *format = NULL;
    error_destroy(format_by_name(name, &format));
    return !strcmp(name, "text")       ? comparison_write_text
           : !strcmp(name, "markdown") ? comparison_write_markdown
           : format                    ? format->render_comparison
                                       : NULL;
}

static void warn_of_comparison(const struct comparison *comparison)
{
    if (!comparison->before.view->samples.count || !comparison->after.view->samples.count)
        warnings_add(&command_warnings, "no samples are selected from %s",
                     comparison->before.view->samples.count ? "AFTER" : "BEFORE");
    const struct view *view = comparison->unit_view;
    if (view->profile->folded_sample_weight > 1 && view->query.folded_per_sample == 0)
        warnings_add(&command_warnings,
                     "the counts of the folded stacks are not samples; one sample is taken to be %g of "
                     "them. If that is wrong, give --sample-weight",
                     view->profile->folded_sample_weight / pow(10, view->profile->folded_decimals));
}

static struct error *diff_profiles(const struct diff *diff, struct output_file *output, enum limit_outcome *outcome)
{
    comparison_writer *write = find_writer(diff->format);
    if (!write)
        return error_create(ERROR_USAGE, "diff writes text, markdown, json, folded, svg or html, not '%s'",
                            diff->format);
    if (diff->summarize)
        warnings_add(&command_warnings, "--summarize is for result files, and changes nothing here");
    struct comparison_options chosen = diff->comparison;
    chosen.drift_percent = diff->drift_given ? diff->drift_percent : DEFAULT_DRIFT_IN_NOISES * chosen.noise_percent;
    double limit_percent = INFINITY;
    VEC_FOR_EACH (limit, &diff->limits) {
        double percent;
        TRY(units_parse_percent("--fail-above", *limit, INFINITY, &percent));
        limit_percent = fmin(limit_percent, percent);
    }

    struct query queries[SIDES];
    SCOPED(profile_destroy_scoped) struct profile *before = NULL;
    SCOPED(profile_destroy_scoped) struct profile *after = NULL;
    SCOPED(comparison_destroy_scoped) struct comparison *comparison = NULL;
    TRY(load_side(diff, BEFORE, &queries[BEFORE], &before));
    TRY(load_side(diff, AFTER, &queries[AFTER], &after));
    query_warn_of_patterns(&diff->query, before, after);
    TRY(comparison_create(before, &queries[BEFORE], after, &queries[AFTER], chosen, &comparison));
    warn_of_comparison(comparison);
    TRY(write(comparison, output->stream));
    TRY(output_file_finish(output));

    if (diff->limits.count && (!comparison->before.view->samples.count || !comparison->after.view->samples.count))
        return error_create(ERROR_FAILURE, "--fail-above cannot be judged without samples on both sides");
    *outcome = diff->limits.count ? comparison_check_limit(comparison, limit_percent) : LIMIT_KEPT;
    if (*outcome == LIMIT_EXCEEDED)
        warnings_add(&command_warnings, "the growth is above the limit of %g%%", limit_percent);
    if (*outcome == LIMIT_UNDECIDED)
        warnings_add(&command_warnings,
                     "cannot tell whether the growth is above the limit of %g%%: the machine's speed may "
                     "have drifted by up to %g%%. On a steadier machine give a lower --drift; or compare allocation, "
                     "with -e alloc",
                     limit_percent, chosen.drift_percent);
    return NULL;
}

static struct error *diff_results(const struct diff *diff, struct output_file *output, enum limit_outcome *outcome)
{
    if (diff->two_columns)
        return sides_are_missing();
    if (diff->ranges[BEFORE] || diff->ranges[AFTER] || diff->comparison.normalize)
        return error_create(ERROR_USAGE, "--before, --after and --normalize are for profiles, and these are results");
    SCOPED_VEC limit_list limits = {0};
    VEC_FOR_EACH (limit, &diff->limits)
        TRY(limit_parse(*limit, &limits));
    struct file_diff_options chosen = {.print.all_metrics = diff->summarize,
                                       .limits = limits,
                                       .drift_percent = diff->drift_percent,
                                       .warnings = command_warnings};
    TRY(print_parse_format(diff->format, &chosen.print.format));
    bool printed;
    SCOPED_ERROR struct error *error =
        file_diff(diff->operands[BEFORE], diff->operands[AFTER], &chosen, output->stream, &printed, outcome);
    if (printed)
        TRY(output_file_finish(output));
    return TAKE_POINTER(error);
}

static int run(int argc, char **argv)
{
    struct diff diff = {
        .output = "-", .drift_percent = DEFAULT_DRIFT_PERCENT, .comparison.noise_percent = DEFAULT_NOISE_PERCENT};
    argp_parse(&argp, argc, argv, 0, NULL, &diff);
    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    SCOPED(output_file_deinit) struct output_file output = {0};
    enum limit_outcome outcome = LIMIT_KEPT;
    struct error *error = output_file_open(diff.output, &invoker, &output);
    bool results = result_file_recognise(diff.operands[BEFORE]) || result_file_recognise(diff.operands[AFTER]);
    error = error ?: (results ? diff_results : diff_profiles)(&diff, &output, &outcome);
    VEC_DEINIT(&diff.limits);
    return command_finish(error)
               ?: outcome == LIMIT_EXCEEDED ? EXIT_ABOVE_THRESHOLD
              : outcome == LIMIT_UNDECIDED  ? EXIT_CANNOT_TELL
                                            : 0;
}

const struct command command_diff = {"diff", "Show what changed between two profiles", run};
