#include "userspace/tools/stat/experiment.h"

#include "base/buffer.h"
#include "base/text.h"
#include "userspace/system/units.h"
#include "userspace/tools/stat/progress.h"
#include "userspace/tools/stat/rts_probe.h"
#include "userspace/tools/stat/runner.h"

#include <sys/stat.h>

/* A change of 10% is then hard to miss. */
#define WANTED_MARGIN 0.04

enum {
    MOST_OPEN_ROUNDS = 200,
    MOST_OPEN_SECONDS = 120,
    MAX_MADE_NAME_BYTES = 40,
    /* Saving rewrites the file, so it happens after a pause this many times as long as it took, and a second. */
    SAVE_PAUSE_FACTOR = 100,
    SIGNAL_STATUS_BASE = 128,
};

/* From the shortest to the one that is always distinct. */
enum naming {
    BY_FILE,
    BY_PATH,
    BY_COMMAND,
    BY_NUMBER
};

enum stage {
    WARMING_UP,
    MEASURING,
    SIMULATING
};

struct experiment_state {
    struct experiment *experiment;
    struct runner runner;
    struct progress progress;
    uint64_t next_save_ns;
    const struct measured_command *failed;
};

static char *make_name(char *const *argv, enum naming naming, size_t index)
{
    const char *file = *basename(argv[0]) ? basename(argv[0]) : "command";
    if (naming == BY_NUMBER)
        return text_clean(xasprintf("%.*s #%zu", MAX_MADE_NAME_BYTES, file, index + 1));
    struct buffer name = {0};
    buffer_printf(&name, "%s", naming == BY_PATH ? argv[0] : file);
    while (naming == BY_COMMAND && *++argv)
        buffer_printf(&name, " %s", *argv);
    return text_clean((char *)name.bytes);
}

/* A name must come back whole from a label that "//" joins. */
static bool is_fit(const char *name)
{
    size_t length = strlen(name);
    return length && !strstr(name, "//") && !strchr("/ ", name[length - 1]) && *name != ' ';
}

static const char *first_unfit_name(const struct experiment *experiment, size_t first_made, size_t max_made_bytes)
{
    const struct measured_command *commands = experiment->commands.items;
    for (size_t i = 0; i < experiment->commands.count; i++) {
        if (!is_fit(commands[i].name) || (i >= first_made && strlen(commands[i].name) > max_made_bytes))
            return commands[i].name;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(commands[earlier].name, commands[i].name))
                return commands[i].name;
    }
    return NULL;
}

struct error *experiment_name_commands(struct experiment *experiment)
{
    struct measured_command *commands = experiment->commands.items;
    size_t given = 0;
    for (; given < experiment->commands.count && commands[given].name; given++)
        text_clean(commands[given].name);
    const char *unfit = "";
    for (enum naming naming = BY_FILE; unfit && naming <= BY_NUMBER; naming++) {
        for (size_t i = given; i < experiment->commands.count; i++) {
            free(commands[i].name);
            commands[i].name = make_name(commands[i].argv, naming, i);
        }
        unfit = first_unfit_name(experiment, given,
                                 naming == BY_PATH || naming == BY_COMMAND ? MAX_MADE_NAME_BYTES : SIZE_MAX);
    }
    if (unfit)
        return error_create(ERROR_USAGE,
                            "'%s' cannot be a name: give each command its own with -n, without '//', a '/' at the end "
                            "or spaces around it",
                            unfit);
    return NULL;
}

static void add_absence(struct experiment *experiment, const struct measured_command *command, const char *metric,
                        const char *reason)
{
    struct strings *strings = &experiment->results.strings;
    SCOPED_FREE char *clean = text_clean(xstrdup(reason));
    struct absence absence = {command ? command->name : NULL, strings_keep(strings, metric),
                              strings_keep(strings, clean), .is_group = command};
    VEC_FOR_EACH (known, &experiment->absences)
        if (known->program == absence.program && known->metric == absence.metric)
            return;
    VEC_PUSH(&experiment->absences, absence);
}

static struct error *prepare_command(struct experiment *experiment, struct measured_command *command)
{
    VEC_FOR_EACH (param, &experiment->params) {
        SCOPED_FREE char *key = xstrndup(*param, strcspn(*param, "="));
        const char *label[] = {command->name, PHASE_PARAM, key, *param + strlen(key) + 1};
        TRY(error_prefix(results_add(&experiment->results, label, ARRAY_LENGTH(label), 1), "--param"));
    }
    if (experiment->no_rts)
        return NULL;
    SCOPED_ERROR struct error *reason = rts_probe(command->argv, experiment->invoker);
    command->takes_rts_flags = !reason;
    if (reason)
        add_absence(experiment, command, PHASE_RUN "//rts", reason->message);
    return NULL;
}

static struct error *keep_run(struct experiment *experiment, const struct measured_command *command, const char *phase,
                              const struct measured_run *run)
{
    const struct {
        const char *name;
        const figure_list *figures;
    } groups[] = {{"system", &run->system}, {"rts", &run->rts}, {"perf", &run->perf}, {"cachegrind", &run->cachegrind}};
    for (size_t i = 0; i < ARRAY_LENGTH(groups); i++) {
        VEC_FOR_EACH (figure, groups[i].figures) {
            const char *label[] = {command->name, phase, groups[i].name, figure->name};
            TRY(results_add(&experiment->results, label, ARRAY_LENGTH(label), figure->value));
        }
    }
    if (run->rts_absence) {
        SCOPED_FREE char *reason = xasprintf("in at least one run, %s", run->rts_absence->message);
        add_absence(experiment, command, PHASE_RUN "//rts", reason);
    }
    return NULL;
}

static struct error *save_if_due(struct experiment_state *state)
{
    struct result_saver *saver = &state->experiment->saver;
    uint64_t start_ns = monotonic_ns();
    if (!saver->path || start_ns < state->next_save_ns)
        return NULL;
    TRY(result_saver_save(saver, &state->experiment->results, SAVE_UNDER_WAY));
    state->next_save_ns = start_ns + MAX(NS_PER_SECOND, SAVE_PAUSE_FACTOR * (monotonic_ns() - start_ns));
    return NULL;
}

static struct error *run_once(struct experiment_state *state, const struct measured_command *command, enum stage stage)
{
    static const char *const doing[] = {"warming up", "measuring", "under cachegrind"};
    struct experiment *experiment = state->experiment;
    enum run_kind kind = command->takes_rts_flags ? RUN_WITH_RTS_FLAGS : RUN_PLAIN;
    SCOPED(measured_run_deinit) struct measured_run run = {0};
    progress_step(&state->progress, doing[stage]);
    struct error *error = runner_run(&state->runner, command->argv, stage == SIMULATING ? RUN_UNDER_CACHEGRIND : kind,
                                     &experiment->counters, &run);
    if (error) {
        experiment->exit_status = run.exit_status;
        return error;
    }
    /* A run that was interrupted measured nothing. */
    if (runner_must_stop(&state->runner))
        return NULL;
    if (run.exit_status && !experiment->ignore_failure) {
        state->failed = command;
        experiment->exit_status = run.exit_status;
        return keep_run(experiment, command, PHASE_FAILED, &run);
    }
    return stage == WARMING_UP ? NULL : keep_run(experiment, command, PHASE_RUN, &run) ?: save_if_due(state);
}

/* Every other round runs backwards, so that neither a steady drift nor going first favours a command. */
static struct error *run_rounds(struct experiment_state *state, enum stage stage, uint64_t rounds)
{
    size_t count = state->experiment->commands.count;
    for (size_t i = 0; i < rounds * count && !state->failed && !runner_must_stop(&state->runner); i++) {
        size_t index = i / count % 2 ? count - 1 - i % count : i % count;
        TRY(run_once(state, &state->experiment->commands.items[index], stage));
    }
    return NULL;
}

static bool times_are_precise(const struct experiment *experiment)
{
    const struct series *first = NULL;
    VEC_FOR_EACH (command, &experiment->commands) {
        const struct series *wall =
            results_find(&experiment->results, command->name, PHASE_RUN "//system//wall_seconds");
        first = first ?: wall;
        struct ratio ratio =
            statistics_ratio(first->values.items, first->values.count, wall->values.items, wall->values.count, true);
        if (!(ratio.high - ratio.low <= 2 * WANTED_MARGIN * ratio.value))
            return false;
    }
    return true;
}

/* Only the width of the intervals decides. To stop once a change shows would find changes that are not there. */
static struct error *run_until_precise(struct experiment_state *state)
{
    const struct experiment *experiment = state->experiment;
    for (uint64_t rounds = experiment->rounds; rounds < MOST_OPEN_ROUNDS; rounds += 2) {
        if (state->failed || state->runner.stop_signal || times_are_precise(experiment) ||
            monotonic_ns() - state->progress.start_ns > MOST_OPEN_SECONDS * NS_PER_SECOND)
            break;
        state->progress.total += 2 * experiment->commands.count;
        TRY(run_rounds(state, MEASURING, 2));
    }
    return NULL;
}

static void explain_counters(struct experiment *experiment)
{
    VEC_FOR_EACH (counter, &experiment->counters) {
        SCOPED_FREE char *metric = xasprintf(PHASE_RUN "//perf//%s", counter->name);
        if (counter->absence || counter->missed)
            add_absence(experiment, NULL, metric, counter->absence ?: "not always counted");
        if (counter->scaled)
            warnings_add(&experiment->warnings,
                         "%s was counted part of the time and scaled up; ask for fewer counters to get exact counts",
                         counter->name);
    }
}

static void explain_early_end(const struct experiment_state *state)
{
    struct experiment *experiment = state->experiment;
    const struct progress *progress = &state->progress;
    if (state->runner.stop_signal) {
        experiment->exit_status = SIGNAL_STATUS_BASE + state->runner.stop_signal;
        warnings_add(&experiment->warnings, "interrupted in run %zu of %zu", progress->done, progress->total);
    } else if (state->failed && progress->total > 1) {
        warnings_add(&experiment->warnings,
                     "%s exited with status %d in run %zu of %zu; --ignore-failure measures such runs and goes on",
                     state->failed->name, experiment->exit_status, progress->done, progress->total);
    }
}

static void warn_of_piped_input(const struct experiment *experiment)
{
    struct stat status;
    if (!(experiment->stdin_path ? stat(experiment->stdin_path, &status) : fstat(STDIN_FILENO, &status)) &&
        S_ISFIFO(status.st_mode))
        warnings_add(&experiment->warnings, "the input is a pipe, which only the first run can read; give each run "
                                            "the same with --stdin FILE, or none with --stdin /dev/null");
}

static bool is_asked_to_stop(void *runner)
{
    return runner_must_stop(runner);
}

struct error *experiment_run(struct experiment *experiment)
{
    /* Were it ignored, the kernel would discard each run's status. */
    signal(SIGCHLD, SIG_DFL);
    if (experiment->saver.path)
        TRY(result_saver_start(&experiment->saver));
    VEC_FOR_EACH (command, &experiment->commands)
        TRY(prepare_command(experiment, command));
    size_t param_rows = experiment->results.rows.count;
    uint64_t simulated_rounds = experiment->cachegrind ? MIN(experiment->rounds, EXPERIMENT_CACHEGRIND_ROUNDS) : 0;
    size_t runs = (experiment->warmup_rounds + experiment->rounds + simulated_rounds) * experiment->commands.count;
    if (runs > 1)
        warn_of_piped_input(experiment);

    struct experiment_state state = {.experiment = experiment, .next_save_ns = monotonic_ns() + NS_PER_SECOND};
    runner_init(&state.runner, experiment->invoker, experiment->stdin_path);
    progress_init(&state.progress, experiment->progress_stream, runs);
    struct error *error = run_rounds(&state, WARMING_UP, experiment->warmup_rounds);
    error = error ?: run_rounds(&state, MEASURING, experiment->rounds);
    if (!error && experiment->until_precise)
        error = run_until_precise(&state);
    error = error ?: run_rounds(&state, SIMULATING, simulated_rounds);
    progress_deinit(&state.progress);
    if (experiment->saver.path && experiment->results.rows.count > param_rows) {
        bool complete = !error && !state.failed && !state.runner.stop_signal;
        experiment->saver.must_stop = is_asked_to_stop;
        experiment->saver.context = &state.runner;
        struct error *save_error =
            result_saver_save(&experiment->saver, &experiment->results, complete ? SAVE_COMPLETE : SAVE_CUT_SHORT);
        experiment->saver.context = NULL;
        if (save_error) {
            error_destroy(error);
            error = save_error;
            experiment->exit_status = 0;
        }
    }
    runner_deinit(&state.runner);
    explain_early_end(&state);
    explain_counters(experiment);
    return error;
}

void experiment_deinit(struct experiment *experiment)
{
    VEC_FOR_EACH (command, &experiment->commands)
        free(command->name);
    VEC_DEINIT(&experiment->commands);
    VEC_DEINIT(&experiment->params);
    VEC_DEINIT(&experiment->counters);
    VEC_DEINIT(&experiment->absences);
    result_saver_deinit(&experiment->saver);
    results_deinit(&experiment->results);
}
