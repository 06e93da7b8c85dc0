#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/system/units.h"
#include "userspace/tools/doctor/machine.h"
#include "userspace/tools/doctor/target.h"

#include <errno.h>

struct doctor_arguments {
    uint64_t pid;
    const char *path;
    struct debug_options debug;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct doctor_arguments *arguments = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &arguments->debug;
        return 0;
    }
    if (key != 'p' && key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    if (arguments->pid || arguments->path)
        argp_error(state, "give one process or one file");
    if (key == 'p')
        command_check_option(state, units_parse_count("-p", argument, 1, INT32_MAX, &arguments->pid));
    else
        arguments->path = argument;
    return 0;
}

static int run(int argc, char **argv)
{
    static const struct argp_option options[] = {{"pid", 'p', "PID", 0, "Also look at this running process", 0}, {0}};
    static const struct argp_child children[] = {{.argp = &debug_options_argp}, {0}};
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "[-p PID | ELF]",
        .doc = "Say whether recording can work, how well a program can be named, and how to improve that."
               "\vExamples:\n"
               "  ghcprof doctor                 check this kernel and user\n"
               "  ghcprof doctor -p 1234         also a process, with all its libraries\n"
               "  ghcprof doctor ./server        one file, without running it",
        .children = children};
    struct doctor_arguments arguments = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &arguments);

    struct symbolizer_options naming = debug_options_for_symbolizer(&arguments.debug);
    bool machine_usable = arguments.path || doctor_check_machine(stdout), target_usable = true;
    struct error *error = NULL;
    if (arguments.path)
        error = doctor_check_file(arguments.path, &naming, stdout, &target_usable);
    else if (arguments.pid)
        error = doctor_check_process((pid_t)arguments.pid, &naming, stdout, &target_usable);
    if (fflush(stdout) && !error)
        error = error_from_errno(errno, "cannot write the report");
    return command_finish(error) ?: machine_usable && target_usable ? 0 : EXIT_FAILED;
}

const struct command command_doctor = {"doctor", "Check this machine, and what a program offers for names", run};
