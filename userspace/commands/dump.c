#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/tools/dump/groups.h"

#include <errno.h>

enum {
    OPTION_RAW = 0x100,
    OPTION_TIMEOUT,
    DEFAULT_TIMEOUT_SECONDS = 10
};

struct dump_arguments {
    uint64_t pid, timeout_ns;
    bool json, raw;
    struct debug_options debug;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct dump_arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->debug;
        return 0;
    case 'p':
        if (arguments->pid)
            argp_error(state, "give one process");
        command_check_option(state, units_parse_count("-p", argument, 1, INT32_MAX, &arguments->pid));
        return 0;
    case 'f':
        arguments->json = !strcmp(argument, "json");
        if (!arguments->json && strcmp(argument, "text") != 0)
            argp_error(state, "-f takes text or json, not '%s'", argument);
        return 0;
    case OPTION_RAW:
        arguments->raw = true;
        return 0;
    case OPTION_TIMEOUT:
        command_check_option(state, units_parse_duration("--timeout", argument, &arguments->timeout_ns));
        return 0;
    case ARGP_KEY_ARG:
    case ARGP_KEY_END:
        if (key == ARGP_KEY_ARG || !arguments->pid)
            argp_error(state, "give the process as -p PID");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"pid", 'p', "PID", 0, "The process", 0},
            {"format", 'f', "FORMAT", 0, "text (default) or json", 0},
            {"raw", OPTION_RAW, NULL, 0, "Every frame, under its raw name", 0},
            {"timeout", OPTION_TIMEOUT, "DURATION", 0, "How long to wait for a collection to end (default 10s)", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "-p PID",
    .doc = "List every Haskell thread of a running program, with what it waits for and its stack. The program is "
           "paused while they are copied.\v"
           "Examples:\n"
           "  ghcprof dump -p 4242\n"
           "  ghcprof dump -p 4242 -f json | jq '.threads[] | select(.state == \"mvar\")'",
    .children = (const struct argp_child[]){{.argp = &debug_options_argp}, {0}},
};

static struct error *dump_and_print(const struct dump_arguments *arguments)
{
    SCOPED(dump_deinit) struct dump dump = {0};
    TRY(dump_take(&(struct dump_options){(pid_t)arguments->pid, arguments->timeout_ns,
                                         debug_options_for_symbolizer(&arguments->debug)},
                  &dump));
    SCOPED(dump_groups_deinit) struct dump_groups groups;
    dump_groups_init(&groups, &dump, arguments->raw);
    if (arguments->json)
        TRY(dump_print_json(&groups, stdout));
    else
        dump_print_text(&groups, stdout);
    return fflush(stdout) || ferror(stdout) ? error_from_errno(errno, "cannot write the dump") : NULL;
}

static int run(int argc, char **argv)
{
    struct dump_arguments arguments = {.timeout_ns = DEFAULT_TIMEOUT_SECONDS * NS_PER_SECOND};
    argp_parse(&argp, argc, argv, 0, NULL, &arguments);
    return command_finish(dump_and_print(&arguments));
}

const struct command command_dump = {"dump", "List a program's Haskell threads, with their stacks", run};
