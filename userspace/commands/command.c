#include "userspace/commands/command.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

#include <string.h>

/* Messages quote outside text, so each of their lines is cleaned. */
static void print_message(const char *prefix, const char *message)
{
    SCOPED_FREE char *copy = xstrdup(message);
    char *rest = copy;
    for (char *line; (line = strsep(&rest, "\n")); prefix = "  ")
        fprintf(stderr, "%s%s\n", prefix, text_clean(line));
}

static void print_warning(void *context, const char *message)
{
    (void)context;
    print_message("ghcprof: warning: ", message);
}

const struct warnings command_warnings = {.emit = print_warning};

int command_finish(struct error *error)
{
    if (!error)
        return 0;
    print_message("ghcprof: ", error->message);
    int status = error->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    error_destroy(error);
    return status;
}

void command_check_option(struct argp_state *state, struct error *error)
{
    if (!error)
        return;
    char *message = strdupa(error->message);
    error_destroy(error);
    argp_error(state, "%s", text_clean(message));
}
