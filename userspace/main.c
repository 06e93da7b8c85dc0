/* Finds the subcommand and runs it. */
#include "symbolize/base/memory.h"
#include "symbolize/base/scope.h"
#include "symbolize/symbolizer.h"
#include "userspace/commands/command.h"

#include <string.h>

#define COMMAND(name) extern const struct command command_##name;
#include "userspace/commands/list.h"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &command_##name,
#include "userspace/commands/list.h"
#undef COMMAND
    NULL,
};

static void print_usage(FILE *out)
{
    fputs("Usage: ghcprof COMMAND [OPTION]...\nA sampling profiler for GHC programs.\n\n", out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nRun 'ghcprof COMMAND --help' for a command's options and examples.\n", out);
}

int main(int argc, char **argv)
{
    symbolizer_serve_if_child(argc, argv);
    argp_err_exit_status = EXIT_USAGE;
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
        print_usage(stdout);
        return 0;
    }
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp(argv[1], (*command)->name)) {
            SCOPED_FREE char *title = xasprintf("ghcprof %s", argv[1]);
            argv[1] = title;
            return (*command)->run(argc - 1, argv + 1);
        }
    }
    return command_finish(error_create(ERROR_USAGE, "no command '%s'; run 'ghcprof --help' for the list", argv[1]));
}
