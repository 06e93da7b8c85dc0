/* ghcprof stat: measures runs of a command, and compares commands. */
#include "userspace/commands/command.h"
#include "userspace/system/output_file.h"
#include "userspace/system/units.h"
#include "userspace/tools/stat/experiment.h"

enum {
    COMPARISON_ROUNDS = 20,
    OPTION_STDIN = 256,
    OPTION_PARAM,
    OPTION_CACHEGRIND,
    OPTION_NO_RTS,
    OPTION_SEPARATOR,
    OPTION_REPORT,
    OPTION_FAIL_ABOVE,
};

struct stat_options {
    struct experiment experiment;
    VEC(const char *) names;
    limit_list limits;
    struct print_options print;
    const char *separator, *report_path;
    char *default_output_path;
    bool warmup_given, format_given;
};

static const struct argp_option option_list[] = {
    {NULL, 0, NULL, 0, "Running:", 1},
    {"repeat", 'r', "N", 0, "Measure N runs of each command (1; when comparing, 20 to 200 as the noise demands)", 0},
    {"warmup", 'w', "N", 0, "First make N runs that are not measured (0, or 1 when comparing)", 0},
    {"stdin", OPTION_STDIN, "FILE", 0, "Give each run FILE as its input", 0},
    {"ignore-failure", 'i', NULL, 0, "Measure runs that fail like any other, and go on", 0},
    {"separator", OPTION_SEPARATOR, "WORD", 0, "The word between commands (--vs)", 0},
    {NULL, 0, NULL, 0, "Measuring:", 2},
    {"events", 'e', "COUNTERS", 0, "Count these, separated by commas or spaces (" COUNTERS_DEFAULT ")", 0},
    {"perf", 'E', NULL, 0, "Count cycles, instructions, cache-misses, branches and branch-misses", 0},
    {"cachegrind", OPTION_CACHEGRIND, NULL, 0, "Add up to 3 runs under valgrind, for instruction and cache counts", 0},
    {"no-rts", OPTION_NO_RTS, NULL, 0, "Never pass RTS flags", 0},
    {NULL, 0, NULL, 0, "Saving:", 3},
    {"output", 'o', "FILE", 0, "Save every run: .json, .csv, or else with tabs", 0},
    {"append", 'a', NULL, 0, "Add to that file (NAME.perf.json without -o)", 0},
    {"name", 'n', "NAME", 0, "Name the command in the results; repeat for each command", 0},
    {"param", OPTION_PARAM, "KEY=VALUE", 0, "Save a setting of the experiment; may repeat", 0},
    {NULL, 0, NULL, 0, "Reporting:", 4},
    {"summarize", 's', NULL, 0, "Show every metric, not only the main ones", 0},
    {"format", 'f', "FORMAT", 0, "text, markdown or json", 0},
    {"report", OPTION_REPORT, "FILE", 0, "Write the report there, not on standard error; - is standard output", 0},
    {"fail-above", OPTION_FAIL_ABOVE, "METRIC=PERCENT", 0, "Exit with 3 if METRIC rose by more; may repeat", 0},
    {0},
};

/* Like ghc_perf.py's, the option takes the words after it too. Here they end at the first that is no counter. */
static void parse_counters(struct argp_state *state, const char *first, counter_list *counters)
{
    command_check_option(state, counters_parse(first, counters));
    for (; state->next < state->argc && *state->argv[state->next]; state->next++) {
        SCOPED_ERROR struct error *error = counters_parse(state->argv[state->next], counters);
        if (error)
            break;
    }
}

/* The rest of the arguments are the commands. Each separator becomes the end of the one before it. */
static void parse_commands(struct argp_state *state, struct stat_options *options)
{
    char **argv = state->argv;
    for (int i = state->next, start = i; i <= state->argc; i++) {
        if (argv[i] && strcmp(argv[i], options->separator) != 0)
            continue;
        if (i == start)
            argp_error(state, "%s needs a command on each side", options->separator);
        argv[i] = NULL;
        VEC_PUSH(&options->experiment.commands, (struct measured_command){.argv = argv + start});
        start = i + 1;
    }
    state->next = state->argc;
}

static struct error *complete_options(struct stat_options *options)
{
    struct experiment *experiment = &options->experiment;
    size_t count = experiment->commands.count;
    if (!count)
        return error_create(ERROR_USAGE, "give a command to measure: ghcprof stat -- COMMAND...");
    if (count > EXPERIMENT_MAX_COMMANDS)
        return error_create(ERROR_USAGE, "at most %d commands can be compared", EXPERIMENT_MAX_COMMANDS);
    if (options->names.count > count)
        return error_create(ERROR_USAGE, "there are more names than commands; put %s between commands",
                            options->separator);
    if (options->limits.count && count < 2)
        return error_create(ERROR_USAGE, "--fail-above needs two commands: ghcprof stat -- OLD --vs NEW");
    for (size_t i = 0; i < options->names.count; i++)
        experiment->commands.items[i].name = xstrdup(options->names.items[i]);
    TRY(experiment_name_commands(experiment));
    experiment->until_precise = count > 1 && !experiment->rounds;
    experiment->rounds = experiment->rounds ?: count > 1 ? COMPARISON_ROUNDS : 1;
    if (!options->warmup_given)
        experiment->warmup_rounds = count > 1;
    if (experiment->saver.append && !experiment->saver.path)
        experiment->saver.path = options->default_output_path =
            xasprintf("%s.perf.json", basename(experiment->commands.items[0].name));
    if (options->report_path && experiment->saver.path && !strcmp(options->report_path, experiment->saver.path))
        return error_create(ERROR_USAGE, "-o and --report name the same file; give each its own");
    if (options->report_path && !options->format_given)
        options->print.format = print_format_of_path(options->report_path);
    return experiment->counters.count ? NULL : counters_parse(COUNTERS_DEFAULT, &experiment->counters);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct stat_options *options = state->input;
    struct experiment *experiment = &options->experiment;
    struct error *error = NULL;
    switch (key) {
    case 'r':
        error = units_parse_count("-r", argument, 1, EXPERIMENT_MAX_ROUNDS, &experiment->rounds);
        break;
    case 'w':
        error = units_parse_count("-w", argument, 0, EXPERIMENT_MAX_ROUNDS, &experiment->warmup_rounds);
        options->warmup_given = true;
        break;
    case OPTION_STDIN:
        experiment->stdin_path = argument;
        break;
    case 'i':
        experiment->ignore_failure = true;
        break;
    case OPTION_SEPARATOR:
        options->separator = argument;
        break;
    case 'e':
        parse_counters(state, argument, &experiment->counters);
        break;
    case 'E':
        error = counters_parse(COUNTERS_OF_PERF_FLAG, &experiment->counters);
        break;
    case OPTION_CACHEGRIND:
        experiment->cachegrind = true;
        break;
    case OPTION_NO_RTS:
        experiment->no_rts = true;
        break;
    case 'o':
        if (experiment->saver.path)
            argp_error(state, "-o may be given only once");
        experiment->saver.path = argument;
        break;
    case 'a':
        experiment->saver.append = true;
        break;
    case 'n':
        VEC_PUSH(&options->names, argument);
        break;
    case OPTION_PARAM:
        if (*argument == '=' || !strchr(argument, '='))
            error = error_create(ERROR_USAGE, "--param takes KEY=VALUE, not '%s'", argument);
        VEC_PUSH(&experiment->params, argument);
        break;
    case 's':
        options->print.all_metrics = true;
        break;
    case 'f':
        error = print_parse_format(argument, &options->print.format);
        options->format_given = true;
        break;
    case OPTION_REPORT:
        options->report_path = argument;
        break;
    case OPTION_FAIL_ABOVE:
        error = limit_parse(argument, &options->limits);
        break;
    case ARGP_KEY_ARGS:
        parse_commands(state, options);
        break;
    case ARGP_KEY_END:
        error = complete_options(options);
        break;
    default:
        return ARGP_ERR_UNKNOWN;
    }
    command_check_option(state, error);
    return 0;
}

static const struct argp parser = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "-- COMMAND... [--vs COMMAND...]...",
    .doc = "Measure runs of a command: times, memory, RTS statistics and counters. Given several commands, interleave "
           "their runs and say what changed. Needs no root.\v"
           "Examples:\n"
           "  ghcprof stat -- ghc -O -fforce-recomp Main.hs\n"
           "  ghcprof stat -- old/prog input --vs new/prog input\n"
           "  ghcprof stat --fail-above alloc=1 -- old/prog --vs new/prog\n"
           "  ghcprof stat -r 10 -o before.json -- ./prog\n"
           "  ghcprof diff before.json after.json",
};

/* Limits are judged only on a whole experiment. */
static struct error *report(struct stat_options *options, bool whole, FILE *out, enum limit_outcome *outcome)
{
    const struct experiment *experiment = &options->experiment;
    SCOPED(comparison_deinit) struct result_comparison comparison = {0};
    options->print.absences = experiment->absences.items;
    options->print.absence_count = experiment->absences.count;
    comparison_of_rounds(&experiment->results, &comparison);
    struct error *error =
        whole ? comparison_apply_limits(&comparison, &options->limits, &command_warnings, outcome) : NULL;
    if (out == stderr && options->print.format == PRINT_TEXT)
        fputc('\n', out);
    if (comparison.pairs.count)
        print_comparison(&comparison, &options->print, out);
    else
        print_summary(&experiment->results, &options->print, out);
    return error;
}

static bool has_runs(const struct results *results)
{
    return results->series.count && !series_in_phase(&results->series.items[results->series.count - 1], PHASE_PARAM);
}

/* The report of a series that was cut short does not replace an earlier one. */
static struct error *open_beside(struct output_file *file)
{
    SCOPED_FREE char *path = xasprintf("%s" PARTIAL_SUFFIX, file->path);
    const struct invoker *invoker = file->invoker;
    output_file_deinit(file);
    return output_file_open(path, invoker, file);
}

static int measure_and_report(struct stat_options *options)
{
    struct experiment *experiment = &options->experiment;
    SCOPED(output_file_deinit) struct output_file file = {0};
    if (options->report_path && command_finish(output_file_open(options->report_path, experiment->invoker, &file)))
        return EXIT_OWN_FAILURE;
    bool failed = command_finish(experiment_run(experiment));
    enum limit_outcome outcome = LIMIT_KEPT;
    if (has_runs(&experiment->results)) {
        bool whole = !failed && !experiment->exit_status, aside = !whole && file.version.st_size;
        if (aside && command_finish(open_beside(&file)))
            return EXIT_OWN_FAILURE;
        failed |= command_finish(report(options, whole, file.stream ?: stderr, &outcome));
        if (file.stream && command_finish(output_file_finish_as(&file, OUTPUT_SPARE_OTHERS)))
            failed = true;
        else if (aside || file.number)
            warnings_add(&command_warnings, "%s holds the report of another series, so this one is in %s",
                         options->report_path, file.path);
    }
    if (experiment->exit_status)
        return experiment->exit_status;
    if (outcome == LIMIT_EXCEEDED)
        return EXIT_ABOVE_THRESHOLD;
    return failed ? EXIT_OWN_FAILURE : 0;
}

static int run(int argc, char **argv)
{
    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    struct stat_options options = {
        .experiment = {.invoker = &invoker,
                       .saver = {.invoker = &invoker, .warnings = command_warnings},
                       .warnings = command_warnings,
                       .progress_stream = stderr},
        .separator = "--vs",
    };
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
    int status = measure_and_report(&options);
    experiment_deinit(&options.experiment);
    VEC_DEINIT(&options.names);
    VEC_DEINIT(&options.limits);
    free(options.default_output_path);
    return status;
}

const struct command command_stat = {"stat", "Measure runs of a command, and compare commands", run};
