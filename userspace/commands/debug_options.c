#include "userspace/commands/debug_options.h"

#include "userspace/commands/command.h"

#include <errno.h>
#include <sys/stat.h>

enum {
    OPTION_DEBUG_DIR = 0x4400,
    OPTION_DEBUGINFOD,
};

static const struct argp_option option_list[] = {
    {"debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Look in DIR for debug files and unstripped copies; may repeat", 0},
    {"debuginfod", OPTION_DEBUGINFOD, "URL", OPTION_ARG_OPTIONAL,
     "Fetch missing debug data from the server at URL, or those in DEBUGINFOD_URLS", 0},
    {0},
};

static struct error *add_directory(struct debug_options *options, const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return error_from_errno(errno, "--debug-dir %s", path);
    if (!S_ISDIR(status.st_mode))
        return error_create(ERROR_USAGE, "--debug-dir %s is not a directory; give the one that holds it", path);
    if (options->dir_count == DEBUG_OPTIONS_MAX_DIRS)
        return error_create(ERROR_LIMIT, "--debug-dir can be given at most %d times", DEBUG_OPTIONS_MAX_DIRS);
    options->dirs[options->dir_count++] = path;
    return NULL;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct debug_options *options = state->input;
    switch (key) {
    case OPTION_DEBUG_DIR:
        command_check_option(state, add_directory(options, argument));
        return 0;
    case OPTION_DEBUGINFOD:
        options->debuginfod = true;
        if (argument)
            setenv("DEBUGINFOD_URLS", argument, 1); /* libdebuginfod takes its servers from nowhere else */
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp debug_options_argp = {.options = option_list, .parser = parse_option};

struct symbolizer_options debug_options_for_symbolizer(const struct debug_options *options)
{
    return (struct symbolizer_options){.debug_dirs = options->dirs,
                                       .debug_dir_count = options->dir_count,
                                       .debuginfod = options->debuginfod,
                                       .warnings = command_warnings};
}
