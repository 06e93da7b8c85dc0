#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/commands/query_options.h"
#include "userspace/terminal/pager.h"
#include "userspace/tools/annotate/listings.h"

#include <errno.h>

enum {
    OPTION_ASM = 0x100,
    OPTION_SOURCE_DIR,
    OPTION_PREFIX_MAP,
    OPTION_BINARY,
    OPTION_COLOUR,
};

struct annotate_arguments {
    const char *function, *input, *binary;
    bool instructions, colour;
    VEC(const char *) directories, prefix_maps;
    struct query query;
    struct debug_options debug;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct annotate_arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->query;
        state->child_inputs[1] = &arguments->debug;
        return 0;
    case 'i':
        arguments->input = argument;
        return 0;
    case OPTION_ASM:
        arguments->instructions = true;
        return 0;
    case OPTION_SOURCE_DIR:
        VEC_PUSH(&arguments->directories, argument);
        return 0;
    case OPTION_PREFIX_MAP:
        command_check_option(state, source_check_prefix_map(argument));
        VEC_PUSH(&arguments->prefix_maps, argument);
        return 0;
    case OPTION_BINARY:
        arguments->binary = argument;
        return 0;
    case OPTION_COLOUR:
        if (strcmp(argument, "always") != 0 && strcmp(argument, "never") != 0 && strcmp(argument, "auto") != 0)
            argp_error(state, "--color takes always, never or auto, not '%s'", argument);
        if (strcmp(argument, "auto") != 0)
            arguments->colour = !strcmp(argument, "always");
        return 0;
    case ARGP_KEY_ARG:
        if (arguments->function)
            argp_error(state, "give one FUNCTION; the recording follows -i");
        arguments->function = argument;
        return 0;
    case ARGP_KEY_END:
        if (!arguments->function || !*arguments->function)
            argp_error(state, "give a FUNCTION; 'ghcprof report -f top' lists them");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options =
        (const struct argp_option[]){
            {"input", 'i', "RECORDING", 0, "The recording (default: ghcprof.data)", 0},
            {"asm", OPTION_ASM, NULL, 0, "Show the instructions, between their source lines", 0},
            {"source-dir", OPTION_SOURCE_DIR, "DIR", 0, "Look for source files here first; may repeat", 0},
            {"prefix-map", OPTION_PREFIX_MAP, "OLD=NEW", 0, "Sources that were under OLD are under NEW; may repeat", 0},
            {"binary", OPTION_BINARY, "FILE", 0, "With --asm: a copy of the recorded executable or library", 0},
            {"color", OPTION_COLOUR, "WHEN", 0, "always, never or auto (default)", 0},
            {0},
        },
    .parser = parse_option,
    .args_doc = "FUNCTION\nFILE.hs",
    .doc =
        "Show a function's source, with each line's share of time or bytes. FUNCTION is any part of a name that only "
        "one function has. In a recording of a build, FILE.hs shows what each of its lines cost to compile.\v"
        "Examples:\n"
        "  ghcprof annotate editDistance\n"
        "  ghcprof annotate src/Api.hs\n"
        "  ghcprof annotate Main.loop -e alloc --asm\n"
        "  ghcprof annotate parse -i service.data --prefix-map /build=$HOME/src",
    .children = (const struct argp_child[]){{&query_samples_argp, 0, "Which samples:", 1},
                                            {&debug_options_argp, 0, "Names:", 2},
                                            {0}},
};

static struct error *annotate(struct annotate_arguments *arguments, const struct invoker *invoker, FILE *out)
{
    SCOPED(profile_destroy_scoped) struct profile *profile = NULL;
    TRY(query_load_profile(&arguments->query, &arguments->input, 1, &profile));
    SCOPED(subject_deinit) struct subject subject = {0};
    bool is_file = listing_is_of_compiled_file(profile, arguments->function);
    if (is_file && arguments->instructions)
        return error_create(ERROR_USAGE, "--asm shows a function's instructions; give a FUNCTION, or leave it out");
    if (is_file)
        subject.view = view_create(profile, &arguments->query);
    else
        TRY(subject_init(&subject, profile, &arguments->query, arguments->function));
    SCOPED(page_deinit)
    struct page page = {.subject = &subject,
                        .out = out,
                        .colour = arguments->colour,
                        .source_options = {arguments->directories.items, arguments->directories.count,
                                           arguments->prefix_maps.items, arguments->prefix_maps.count, arguments->input,
                                           invoker},
                        .warnings = &command_warnings};
    if (is_file)
        return listing_print_compiled(&page, &subject, arguments->function);
    struct symbolizer_options symbolizer = debug_options_for_symbolizer(&arguments->debug);
    return arguments->instructions ? listing_print_instructions(&page, &symbolizer, arguments->binary)
                                   : listing_print_source(&page);
}

static int run(int argc, char **argv)
{
    struct annotate_arguments arguments = {.input = "ghcprof.data",
                                           .colour = isatty(STDOUT_FILENO) && !getenv("NO_COLOR")};
    argp_parse(&argp, argc, argv, 0, NULL, &arguments);
    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    SCOPED_FREE char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    struct error *error = out ? annotate(&arguments, &invoker, out) : error_from_errno(errno, "cannot keep the text");
    if (out)
        fclose(out);
    VEC_DEINIT(&arguments.directories);
    VEC_DEINIT(&arguments.prefix_maps);
    return command_finish(error ?: pager_show(text, length, &invoker));
}

const struct command command_annotate = {"annotate", "Show a function's hot lines or instructions", run};
