/* Finds the subcommand and runs it. */
#include "base/memory.h"
#include "base/scope.h"
#include "symbolize/symbolizer.h"
#include "userspace/commands/command.h"
#include "userspace/system/privileges.h"

#include <string.h>
#include <sys/prctl.h>

#define COMMAND(name, uses_bpf) extern const struct command command_##name;
#include "userspace/commands/list.h"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name, uses_bpf) &command_##name,
#include "userspace/commands/list.h"
#undef COMMAND
    NULL,
};

static const bool command_uses_bpf[] = {
#define COMMAND(name, uses_bpf) (uses_bpf),
#include "userspace/commands/list.h"
#undef COMMAND
};

static struct error *drop_borrowed_privileges(void)
{
    int errnum = privileges_drop_borrowed();
    /* The kernel hid the process from its user because of them, and would refuse stat its counters. */
    if (!errnum && privileges_are_borrowed())
        prctl(PR_SET_DUMPABLE, 1);
    return errnum ? error_from_errno(errnum, "cannot give up capabilities") : NULL;
}

static void print_usage(FILE *out)
{
    fputs("Usage: ghcprof COMMAND [OPTION]...\nA sampling profiler for GHC programs.\n\n", out);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(out, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nTo start:  sudo ghcprof record -- ./my-program    and open ghcprof.html\n", out);
    fputs("Run 'ghcprof COMMAND --help' for a command's options and examples.\n", out);
}

/* The edits, a swap of neighbours among them, that turn one word into the other. */
static size_t edit_distance(const char *typed, const char *name)
{
    enum {
        MAX_CHARS = 16
    };
    size_t rows = strnlen(typed, MAX_CHARS), columns = strnlen(name, MAX_CHARS),
           cost[MAX_CHARS + 1][MAX_CHARS + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            cost[i][j] = i && j ? MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                                      cost[i - 1][j - 1] + (typed[i - 1] != name[j - 1]))
                                : i + j;
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

static struct error *unknown_command(const char *typed)
{
    const char *nearest = NULL;
    size_t least = MIN(strlen(typed), 5) / 2 + 1;
    for (const struct command *const *command = commands; *command; command++) {
        bool begins = strlen(typed) > 2 && !strncmp(typed, (*command)->name, strlen(typed));
        size_t distance = begins ? 0 : edit_distance(typed, (*command)->name);
        if (distance < least) {
            least = distance;
            nearest = (*command)->name;
        }
    }
    if (nearest)
        return error_create(ERROR_USAGE, "no command '%s'; did you mean '%s'?", typed, nearest);
    return error_create(ERROR_USAGE, "no command '%s'; run 'ghcprof --help' for the list", typed);
}

int main(int argc, char **argv)
{
    if (command_finish(privileges_start()))
        return EXIT_FAILED;
    symbolizer_serve_if_child(argc, argv);
    argp_err_exit_status = EXIT_USAGE;
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
        return 0;
    }
    if (!strcmp(argv[1], "--version")) {
        puts("ghcprof " GHCPROF_VERSION);
        return 0;
    }
    for (const struct command *const *command = commands; *command; command++) {
        if (!strcmp(argv[1], (*command)->name)) {
            if (!command_uses_bpf[command - commands] && command_finish(drop_borrowed_privileges()))
                return EXIT_FAILED;
            SCOPED_FREE char *title = xasprintf("ghcprof %s", argv[1]);
            argv[1] = title;
            return (*command)->run(argc - 1, argv + 1);
        }
    }
    return command_finish(unknown_command(argv[1]));
}
