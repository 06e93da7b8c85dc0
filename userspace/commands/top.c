#include "userspace/tools/top/top.h"
#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/commands/target_options.h"
#include "userspace/formats/format.h"

enum {
    /* Ten seconds at this rate give a share to about a point, for a fifth of what `record` costs. */
    DEFAULT_HZ = 199,
    DEFAULT_WINDOW_SECONDS = 10,
    MAX_WINDOW_SECONDS = 600,
    DEFAULT_LIMIT = 20,
};

enum {
    OPTION_BY = 0x100,
    OPTION_SORT,
    OPTION_FILTER,
    OPTION_WINDOW,
    OPTION_LIMIT,
    OPTION_PLAIN,
};

struct top_arguments {
    struct top_options top;
    struct target target;
    struct debug_options debug;
};

static int choose(struct argp_state *state, const char *word, const char *const *words, int count, const char *usage)
{
    for (int i = 0; i < count; i++)
        if (!strcmp(word, words[i]))
            return i;
    argp_error(state, "%s, not '%s'", usage, word);
    return 0;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    static const char *const orders[] = {
        [FUNCTION_ORDER_SELF] = "self", [FUNCTION_ORDER_TOTAL] = "total", [FUNCTION_ORDER_NAME] = "name"};
    struct top_arguments *arguments = state->input;
    struct top_options *top = &arguments->top;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->target;
        state->child_inputs[1] = &top->pipeline.sampling;
        state->child_inputs[2] = &arguments->debug;
        return 0;
    case OPTION_BY:
        top->choice.grouping = choose(state, argument, grouping_names, GROUP_COUNT,
                                      "--by takes function, module, package, label or owner");
        return 0;
    case OPTION_SORT:
        top->choice.order = choose(state, argument, orders, ARRAY_LENGTH(orders), "--sort takes self, total or name");
        return 0;
    case OPTION_FILTER:
        if (snprintf(top->choice.filter, sizeof(top->choice.filter), "%s", argument) >= SHEET_MAX_FILTER_BYTES)
            argp_error(state, "--filter takes fewer than %d bytes", SHEET_MAX_FILTER_BYTES);
        return 0;
    case OPTION_WINDOW:
        command_check_option(state, units_parse_duration("--window", argument, &top->window_ns));
        if (top->window_ns < NS_PER_SECOND || top->window_ns > MAX_WINDOW_SECONDS * NS_PER_SECOND)
            argp_error(state, "--window takes from 1 to %d seconds", MAX_WINDOW_SECONDS);
        return 0;
    case OPTION_LIMIT:
        command_check_option(state, units_parse_count("--limit", argument, 0, UINT32_MAX, &top->limit));
        return 0;
    case OPTION_PLAIN:
        top->plain = true;
        return 0;
    case 'e':
        command_check_option(state, sampling_set_events(&top->pipeline.sampling, "-e", argument));
        /* The lines above the table are of CPU time. */
        top->pipeline.sampling.events |= 1U << EVENT_CPU;
        return 0;
    case 'd':
        command_check_option(state, units_parse_duration("-d", argument, &top->duration_ns));
        return 0;
    case 'o':
        if (!strcmp(argument, "-") || !format_path_is_recording(argument))
            argp_error(state, "-o names a recording, such as top.data; `ghcprof report` makes other formats from it");
        top->recording_path = argument;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"event", 'e', "EVENTS", 0, "cpu (default), alloc, wall, pause, or a list; the table shows the first", 0},
            {"by", OPTION_BY, "UNIT", 0, "Start grouped by function (default), module, package, label or owner", 0},
            {"sort", OPTION_SORT, "ORDER", 0, "Start sorted by self (default), total or name", 0},
            {"filter", OPTION_FILTER, "TEXT", 0, "Start with only the names that hold TEXT", 0},
            {"window", OPTION_WINDOW, "DURATION", 0, "How far back the figures reach (default 10s)", 0},
            {"duration", 'd', "DURATION", 0, "Quit after this long", 0},
            {"output", 'o', "FILE", 0, "Where the w key writes a recording (default ghcprof.data)", 0},
            {"plain", OPTION_PLAIN, NULL, 0, "Print a table each second, as when piped", 0},
            {"limit", OPTION_LIMIT, "N", 0, "Rows of a plain table (default 20; 0 for all)", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "-p PID[,PID]\n-a\n--cgroup PATH\n-- COMMAND...",
    .doc = "Show where GHC programs are spending their time, refreshed each second. It samples at 199 Hz unless -F is "
           "given. Press ? for the keys.\v"
           "Examples:\n"
           "  ghcprof top -p 4242\n"
           "  sudo ghcprof top -a\n"
           "  ghcprof top --by package -- cabal build\n"
           "  ghcprof top -p 4242 -d 60 >> top.log",
    .children = (const struct argp_child[]){{&target_argp, 0, "Target:", 1},
                                            {&sampling_argp, 0, "Sampling:", 2},
                                            {&debug_options_argp, 0, "Names:", 3},
                                            {0}},
};

static int run(int argc, char **argv)
{
    SCOPED_FREE char *command_line = target_options_join(argc, argv);
    struct top_arguments arguments = {.top = {.choice = {.process = RECORDING_NONE, .callee = RECORDING_NONE},
                                              .pipeline.sampling.frequency_hz = DEFAULT_HZ,
                                              .window_ns = DEFAULT_WINDOW_SECONDS * NS_PER_SECOND,
                                              .limit = DEFAULT_LIMIT,
                                              .recording_path = "ghcprof.data"}};
    argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &arguments);

    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    struct top_options *options = &arguments.top;
    options->invoker = &invoker;
    options->choice.programs = arguments.target.everything;
    options->pipeline.target = &arguments.target;
    options->pipeline.symbolizer = debug_options_for_symbolizer(&arguments.debug);
    options->pipeline.warnings = command_warnings;
    options->pipeline.command_line = command_line;

    int command_status;
    int own_status = command_finish(top_run(options, &command_status));
    VEC_DEINIT(&arguments.target.pids);
    if (!arguments.target.command)
        return own_status;
    bool not_run = command_status == EXIT_CANNOT_RUN || command_status == EXIT_NOT_FOUND;
    return own_status && !not_run ? EXIT_OWN_FAILURE : command_status;
}

const struct command command_top = {"top", "Watch the hottest functions of running programs", run};
