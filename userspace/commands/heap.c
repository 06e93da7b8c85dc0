#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/commands/target_options.h"
#include "userspace/system/units.h"
#include "userspace/tools/heap/core.h"
#include "userspace/tools/heap/heap_recording.h"
#include "userspace/tools/heap/live_copy.h"
#include "userspace/tools/heap/peak.h"
#include "userspace/tools/heap/tracing.h"
#include "userspace/tools/record/outputs.h"

enum {
    OPTION_CORE = 0x100,
    OPTION_TIMEOUT,
    DEFAULT_TIMEOUT_SECONDS = 60,
    /* A locked object has lost its header for some nanoseconds, and hides all that it holds. */
    MAX_TRIES_FOR_NO_LOCK = 3,
};

struct heap_arguments {
    uint64_t pid, timeout_ns;
    const char *core;
    char **command;
    const struct format *format;
    VEC(const char *) paths;
    struct debug_options debug;
};

struct heap_run {
    const struct heap_arguments *arguments;
    const char *command_line;
    struct outputs outputs;
    struct symbolizer *symbolizer;
    struct file_table *files;
    struct status_line progress;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct heap_arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->debug;
        return 0;
    case 'p':
        if (arguments->pid)
            argp_error(state, "give one process");
        command_check_option(state, units_parse_count("-p", argument, 1, INT32_MAX, &arguments->pid));
        return 0;
    case OPTION_CORE:
        arguments->core = argument;
        return 0;
    case 'o':
        VEC_PUSH(&arguments->paths, argument);
        return 0;
    case 'f':
        command_check_option(state, format_by_name(argument, &arguments->format));
        return 0;
    case OPTION_TIMEOUT:
        command_check_option(state, units_parse_duration("--timeout", argument, &arguments->timeout_ns));
        return 0;
    case ARGP_KEY_ARG:
        arguments->command = &state->argv[state->next - 1];
        state->next = state->argc;
        return 0;
    case ARGP_KEY_END:
        if (!!arguments->pid + !!arguments->core + !!arguments->command != 1)
            argp_error(state, "give one of -p PID, --core FILE and -- COMMAND");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"pid", 'p', "PID", 0, "This process, as it is now", 0},
            {"core", OPTION_CORE, "FILE", 0, "The process in this core file", 0},
            {"output", 'o', "FILE", 0,
             "Write this file; may repeat. The suffix picks the format, as for record. Default: ghcprof-heap.data and "
             "ghcprof-heap.html",
             0},
            {"format", 'f', "FORMAT", 0, "The format for any other suffix, and for -", 0},
            {"timeout", OPTION_TIMEOUT, "DURATION", 0, "How long to wait for a collection to end (default 60s)", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "-p PID\n--core FILE\n-- COMMAND...",
    .doc = "Show what is live in a GHC program's heap, who holds it, and what looks like a leak. The program is paused "
           "while its heap is copied. Of a command, the heap nearest its peak is kept.\v"
           "Examples:\n"
           "  ghcprof heap -p 4242\n"
           "  ghcprof heap -- ./my-program input.txt\n"
           "  ghcprof heap -p 4242 -o later.data && ghcprof diff ghcprof-heap.data later.data",
    .children = (const struct argp_child[]){{.argp = &debug_options_argp}, {0}},
};

static struct error *start(struct heap_run *run, struct heap_arguments *arguments, const struct invoker *invoker)
{
    if (!arguments->paths.count) {
        VEC_PUSH(&arguments->paths, "ghcprof-heap.data");
        VEC_PUSH(&arguments->paths, "ghcprof-heap.html");
    }
    VEC_FOR_EACH (path, &arguments->paths) {
        TRY(output_file_check_not_input(*path, &arguments->core, arguments->core != NULL));
        TRY(outputs_add(&run->outputs, *path, arguments->format));
    }
    TRY(outputs_open(&run->outputs, EVENT_LIVE, invoker));
    struct symbolizer_options options = debug_options_for_symbolizer(&arguments->debug);
    TRY(symbolizer_create(&options, &run->symbolizer));
    run->files = file_table_create(run->symbolizer, &command_warnings);
    return NULL;
}

static void heap_run_deinit(struct heap_run *run)
{
    file_table_destroy(run->files);
    symbolizer_destroy_scoped(&run->symbolizer);
    outputs_deinit(&run->outputs);
}

static struct error *write_outputs(struct heap_run *run, const struct heap_copy *copy,
                                   const struct heap_analysis *analysis)
{
    /* A reader of standard output that leaves early must not cost the other files. */
    signal(SIGPIPE, SIG_IGN);
    SCOPED_ERROR struct error *error =
        heap_recording_write(copy, analysis, run->command_line, outputs_sink(&run->outputs));
    status_line_remove(&run->progress);
    TRY(outputs_finish(&run->outputs, error, stderr));
    return TAKE_POINTER(error);
}

static struct error *examine_process(struct heap_run *run)
{
    SCOPED(heap_subject_deinit) struct heap_subject subject;
    TRY(heap_subject_open(&subject, run->files, (pid_t)run->arguments->pid));
    for (int tries = 1;; tries++) {
        SCOPED(heap_copy_deinit) struct heap_copy copy = {0};
        SCOPED(tracing_destroy_scoped) struct heap_analysis *analysis = NULL;
        status_line_draw(&run->progress, "ghcprof: copying the heap");
        TRY(live_copy_take(&subject, run->arguments->timeout_ns, &copy));
        TRY(tracing_run(&copy, &run->progress, &analysis));
        if (!analysis->locked_objects || tries == MAX_TRIES_FOR_NO_LOCK)
            return write_outputs(run, &copy, analysis);
    }
}

static struct error *examine_core(struct heap_run *run)
{
    SCOPED(heap_subject_deinit) struct heap_subject subject;
    SCOPED(heap_copy_deinit) struct heap_copy copy = {0};
    SCOPED(tracing_destroy_scoped) struct heap_analysis *analysis = NULL;
    TRY(core_take(&subject, run->files, run->arguments->core, &copy));
    TRY(tracing_run(&copy, &run->progress, &analysis));
    return write_outputs(run, &copy, analysis);
}

static struct error *write_largest(struct heap_run *run, struct peak_watch *watch)
{
    SCOPED(tracing_destroy_scoped) struct heap_analysis *largest = NULL;
    const struct heap_copy *chosen = NULL;
    for (const struct heap_copy *copy = watch->copies; copy < watch->copies + PEAK_MOMENTS; copy++) {
        SCOPED(tracing_destroy_scoped) struct heap_analysis *analysis = NULL;
        if (copy->subject)
            TRY(tracing_run(copy, &run->progress, &analysis));
        if (analysis && (!largest || analysis->live_bytes > largest->live_bytes)) {
            tracing_destroy_scoped(&largest);
            largest = TAKE_POINTER(analysis);
            chosen = copy;
        }
    }
    if (largest)
        return write_outputs(run, chosen, largest);
    return TAKE_POINTER(watch->failure)
               ?: error_create(ERROR_FAILURE,
                               "the command ran no GHC program for long enough to copy its heap; give it more to do");
}

static int examine_command(struct heap_run *run, const struct invoker *invoker)
{
    sigset_t signals, previous;
    sigemptyset(&signals);
    for (const int *passed = (const int[]){SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0}; *passed; passed++)
        sigaddset(&signals, *passed);
    sigprocmask(SIG_BLOCK, &signals, &previous);
    struct child child;
    if (command_finish(child_fork(run->arguments->command, invoker, &previous, &child)))
        return EXIT_OWN_FAILURE;
    if (command_finish(child_release(&child)))
        return child_wait(&child);
    SCOPED(peak_watch_deinit)
    struct peak_watch watch = {
        .files = run->files, .timeout_ns = run->arguments->timeout_ns, .warnings = &command_warnings};
    peak_watch_run(&watch, &child, &signals);
    int status = child_wait(&child);
    /* The signal that ended the command must not cost its heap. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &previous, NULL);
    struct error *error = write_largest(run, &watch);
    status_line_remove(&run->progress);
    return command_finish(error) ? EXIT_OWN_FAILURE : status;
}

static int examine(struct heap_arguments *arguments, const char *command_line)
{
    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    SCOPED(heap_run_deinit)
    struct heap_run run = {.arguments = arguments, .command_line = command_line, .progress.terminal = stderr};
    int status = command_finish(start(&run, arguments, &invoker));
    if (status)
        return arguments->command && status != EXIT_USAGE ? EXIT_OWN_FAILURE : status;
    if (arguments->command)
        return examine_command(&run, &invoker);
    struct error *error = arguments->core ? examine_core(&run) : examine_process(&run);
    status_line_remove(&run.progress);
    return command_finish(error);
}

static int run(int argc, char **argv)
{
    SCOPED_FREE char *command_line = target_options_join(argc, argv);
    struct heap_arguments arguments = {.timeout_ns = DEFAULT_TIMEOUT_SECONDS * NS_PER_SECOND};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);
    int status = examine(&arguments, command_line);
    VEC_DEINIT(&arguments.paths);
    return status;
}

const struct command command_heap = {"heap", "Show what is live in a program's heap, and who holds it", run};
