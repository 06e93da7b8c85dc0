#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/commands/event_options.h"
#include "userspace/commands/target_options.h"
#include "userspace/session/session.h"
#include "userspace/system/units.h"
#include "userspace/tools/record/outputs.h"
#include "userspace/tools/record/progress.h"

enum {
    OPTION_SHOW_ARGUMENTS = 0x4600
};

struct record_options {
    struct target target;
    struct sampling sampling;
    struct debug_options debug;
    uint64_t duration_ns;
    const struct format *format;
    VEC(const char *) paths;
    bool show_arguments;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct record_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->target;
        state->child_inputs[1] = &options->sampling;
        state->child_inputs[2] = &options->sampling;
        state->child_inputs[3] = &options->debug;
        return 0;
    case 'd':
        command_check_option(state, units_parse_duration("-d", argument, &options->duration_ns));
        if (!options->duration_ns)
            argp_error(state, "-d takes a duration above zero; leave it out to record until the target ends");
        return 0;
    case 'o':
        VEC_PUSH(&options->paths, argument);
        return 0;
    case OPTION_SHOW_ARGUMENTS:
        options->show_arguments = true;
        return 0;
    case 'f':
        command_check_option(state, format_by_name(argument, &options->format));
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp record_argp = {
    .options =
        (const struct argp_option[]){
            {NULL, 0, NULL, 0, "Output:", 3},
            {"duration", 'd', "DURATION", 0, "Stop sampling after this long; a command runs on", 0},
            {"output", 'o', "FILE", 0,
             "Write this file; may repeat. The suffix picks the format: .data, .folded, .svg, .html, .json, "
             ".speedscope.json, .trace.json or .pb.gz; - is folded on standard output. Default: ghcprof.data and "
             "ghcprof.html",
             0},
            {"format", 'f', "FORMAT", 0, "The format for any other suffix, and for -", 0},
            {"show-arguments", OPTION_SHOW_ARGUMENTS, NULL, 0,
             "Put command-line arguments, which may be secret, in a page, speedscope file or trace", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "-- COMMAND...\n-p PID[,PID]\n-a [-- COMMAND...]\n--cgroup PATH [-- COMMAND...]",
    .doc = "Sample the stacks of GHC programs, by default at 997 Hz with BPF, or at 199 Hz without root.\v"
           "Examples:\n"
           "  ghcprof record -- ./my-program input.txt\n"
           "  ghcprof record -p \"$(pidof my-service)\" -d 30 -o service.svg\n"
           "  sudo ghcprof record -e cpu,alloc -- ./my-program\n"
           "  ghcprof record -- cabal build\n"
           "  sudo ghcprof record -a -d 60",
    .children =
        (const struct argp_child[]){
            {&target_argp, 0, "Target:", 1},
            {&sampling_argp, 0, "Sampling:", 2},
            {&event_options_argp, 0, NULL, 2},
            {&debug_options_argp, 0, "Names:", 4},
            {0},
        },
};

static struct error *open_outputs(struct record_options *options, const struct invoker *invoker,
                                  struct outputs *outputs)
{
    if (!options->paths.count) {
        VEC_PUSH(&options->paths, "ghcprof.data");
        VEC_PUSH(&options->paths, "ghcprof.html");
        outputs->may_thin = true;
    }
    VEC_FOR_EACH (path, &options->paths)
        TRY(outputs_add(outputs, *path, options->format));
    TRY(pipeline_check(&options->target, &options->sampling));
    TRY(outputs_open(outputs, options->sampling.first_event, invoker));
    outputs->query.show_arguments = options->show_arguments;
    return NULL;
}

/* Otherwise ghcprof would seem to hang. Those that end within a moment are not worth a line. */
static bool announce_survivors(const struct survivors *survivors)
{
    if (!survivors->count || monotonic_ns() < survivors->since_ns + NS_PER_SECOND / 2)
        return false;
    SCOPED_FREE char *who = survivors_describe(survivors);
    fprintf(stderr, "ghcprof: the target has ended; still sampling what it left running: %s\n", who);
    return true;
}

/* Gives 0, or the status for ghcprof's own failure. */
static int sample_and_report(struct session *session, struct outputs *outputs)
{
    struct progress_line line = {0};
    struct error *error = NULL;
    for (bool announced = false; !session->over && !error;) {
        error = session_step(session, -1);
        announced = announced || announce_survivors(&session->survivors);
        progress_line_draw(&line, pipeline_progress(session->pipeline));
    }
    progress_line_remove(&line);
    SCOPED_ERROR struct error *last_error = session_finish(session);
    /* Ctrl-C is a proper way to end a recording, whatever status it gives the command. */
    bool failed = error || last_error || !session->sampled_haskell ||
                  (!session->interrupted && child_has_failed(&session->child));
    int status = command_finish(outputs_finish(outputs, failed, stderr));
    return command_finish(error ?: TAKE_POINTER(last_error)) ?: status;
}

static int record(struct record_options *options, const char *command_line)
{
    SCOPED(invoker_deinit) struct invoker invoker;
    SCOPED(outputs_deinit) struct outputs outputs = {0};
    invoker_init(&invoker);
    int status = command_finish(open_outputs(options, &invoker, &outputs));
    if (status)
        return options->target.command && status != EXIT_USAGE ? EXIT_OWN_FAILURE : status;

    struct pipeline_options pipeline = {.target = &options->target,
                                        .sampling = options->sampling,
                                        .symbolizer = debug_options_for_symbolizer(&options->debug),
                                        .sink = outputs_sink(&outputs),
                                        .command_line = command_line};
    if (options->sampling.alloc.counted_count)
        warnings_add(&command_warnings,
                     "--count stops the program at each entry, for a microsecond or more, which slows "
                     "it and distorts its time");
    struct session session;
    status = command_finish(session_start(&session, &pipeline, &invoker, options->duration_ns));
    /* If only the exec failed, the child's own status says how. */
    if (status && session.pipeline)
        return session_end(&session);
    if (!status) {
        /* A reader of standard output that leaves early must not cost the other files. */
        signal(SIGPIPE, SIG_IGN);
        status = sample_and_report(&session, &outputs);
    }
    int command_status = session_end(&session);
    return !options->target.command ? status : status ? EXIT_OWN_FAILURE : command_status;
}

static int run(int argc, char **argv)
{
    SCOPED_FREE char *command_line = target_options_join(argc, argv);
    struct record_options options = {0};
    argp_parse(&record_argp, argc, argv, ARGP_IN_ORDER, NULL, &options);
    int status = record(&options, command_line);
    free(options.target.pids.items);
    free(options.paths.items);
    return status;
}

const struct command command_record = {"record", "Sample a command, a process or the whole machine", run};
