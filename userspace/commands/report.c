/* ghcprof report: shows or converts recordings. */
#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/commands/query_options.h"
#include "userspace/formats/format.h"
#include "userspace/profile/moment.h"
#include "userspace/profile/rename.h"
#include "userspace/profile/summary.h"
#include "userspace/system/output_file.h"

#define DEFAULT_INPUT "ghcprof.data"

enum {
    OPTION_DEBUG_FILE = 0x4500
};

struct report_output {
    const char *path;
    const struct format *format;
    struct output_file file;
};

struct report {
    struct query query;
    const struct format *format;
    VEC(const char *) inputs;
    VEC(struct report_output) outputs;
    struct invoker invoker;
    struct debug_options debug;
    VEC(const char *) debug_files;
};

static const struct argp_option options[] = {
    {"format", 'f', "FORMAT", 0, "summary (default), top, tree, folded, svg, html, speedscope, trace, pprof or json",
     0},
    {"output", 'o', "FILE", 0,
     "Write here, and not to standard output. Without -f the suffix picks the format: .folded, .svg, .html, .json, "
     ".speedscope.json, .trace.json or .pb.gz; - is folded. May repeat",
     0},
    {"input", 'i', "RECORDING", 0, "The same as the argument", 0},
    {"debug-file", OPTION_DEBUG_FILE, "FILE", 0,
     "Name the code again from this unstripped copy or debug file of a recorded program; may repeat", 0},
    {0},
};

static struct error *choose_formats(struct report *report)
{
    if (!report->outputs.count) {
        if (!report->format)
            TRY(format_by_name("summary", &report->format));
        VEC_PUSH(&report->outputs, (struct report_output){.path = "-"});
    }
    VEC_FOR_EACH (output, &report->outputs) {
        output->format = report->format ?: format_by_path(output->path);
        if (!output->format)
            return error_create(ERROR_USAGE,
                                "cannot tell the format of %s: name it with -f, or end the name in .folded, .svg, "
                                ".html, .json, .speedscope.json, .trace.json or .pb.gz",
                                output->path);
        if (output->format->binary && !strcmp(output->path, "-") && isatty(STDOUT_FILENO))
            return error_create(ERROR_USAGE, "%s is not for a terminal; add -o profile%s", output->format->name,
                                output->format->suffix);
        TRY(output_file_check_not_input(output->path, report->inputs.items, report->inputs.count));
    }
    return NULL;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct report *report = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &report->query;
        state->child_inputs[1] = &report->debug;
        return 0;
    case OPTION_DEBUG_FILE:
        VEC_PUSH(&report->debug_files, value);
        return 0;
    case 'f':
        command_check_option(state, format_by_name(value, &report->format));
        return 0;
    case 'o':
        VEC_PUSH(&report->outputs, (struct report_output){.path = value});
        return 0;
    case 'i':
    case ARGP_KEY_ARG:
        VEC_PUSH(&report->inputs, value);
        return 0;
    case ARGP_KEY_END:
        if (!report->inputs.count)
            VEC_PUSH(&report->inputs, DEFAULT_INPUT);
        command_check_option(state, choose_formats(report));
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp argp = {
    .options = options,
    .parser = parse_option,
    .args_doc = "[RECORDING]...",
    .doc = "Show a profile, or convert it for another tool. RECORDING is a recording (default: " DEFAULT_INPUT
           "), a daemon's folder, a file of folded stacks, or - for standard input. Several are merged.\v"
           "Examples:\n"
           "  ghcprof report\n"
           "  ghcprof report -f tree --focus SlowPlugin --gc caller\n"
           "  ghcprof report -f tree --callers Data.Map.Internal.insert\n"
           "  ghcprof report -f top -e alloc --by closure\n"
           "  ghcprof report --split label -o threads.svg -o profile.pb.gz\n"
           "  ghcprof report /var/lib/ghcprof --since 03:00 --until 03:10 -o night.html",
    .children = (const struct argp_child[]){{.argp = &query_argp}, {.argp = &debug_options_argp}, {0}},
};

/* The summary gives its own warning of few samples. */
static void warn_of_samples(const struct report *report, const struct profile *profile)
{
    SCOPED(view_destroy_scoped) struct view *view = view_create(profile, &report->query);
    SCOPED_FREE char *sparse = summary_sparse_warning(view->event, view->sample_count);
    bool timed = report->query.since.kind != MOMENT_OPEN || report->query.until.kind != MOMENT_OPEN;
    if (!view->samples.count && timed && profile->samples.count)
        warnings_add(&command_warnings, "no samples are selected; the profile runs from %s to %s",
                     moment_text(profile->start_ns).text, moment_text(profile->end_ns).text);
    else if (!view->samples.count && (timed || profile->samples.count))
        warnings_add(&command_warnings, "no samples are selected");
    else if (sparse && view->event == EVENT_ALLOC && strcmp(report->outputs.items[0].format->name, "summary") != 0)
        warnings_add(&command_warnings, "%s", sparse);
}

static struct error *add_debug_data(const struct report *report, struct profile *profile, struct strings *names)
{
    if (!report->debug_files.count && !report->debug.dir_count && !report->debug.debuginfod)
        return NULL;
    struct symbolizer_options naming = debug_options_for_symbolizer(&report->debug);
    return profile_rename(profile, &naming, report->debug_files.items, report->debug_files.count, names);
}

static struct error *write_outputs(struct report *report)
{
    VEC_FOR_EACH (output, &report->outputs)
        TRY(output_file_open(output->path, &report->invoker, &output->file));
    SCOPED(strings_deinit) struct strings names = {0};
    SCOPED(profile_destroy_scoped) struct profile *profile = NULL;
    TRY(query_load_profile(&report->query, report->inputs.items, report->inputs.count, &profile));
    TRY(add_debug_data(report, profile, &names));
    query_warn_of_patterns(&report->query, profile, NULL);
    warn_of_samples(report, profile);
    VEC_FOR_EACH (output, &report->outputs) {
        TRY(output->format->render(profile, &report->query, output->file.stream));
        TRY(output_file_finish(&output->file));
    }
    return NULL;
}

static int run(int argc, char **argv)
{
    struct report report = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &report);
    invoker_init(&report.invoker);
    struct error *error = write_outputs(&report);
    VEC_FOR_EACH (output, &report.outputs)
        output_file_deinit(&output->file);
    VEC_DEINIT(&report.outputs);
    VEC_DEINIT(&report.inputs);
    VEC_DEINIT(&report.debug_files);
    invoker_deinit(&report.invoker);
    return command_finish(error);
}

const struct command command_report = {"report", "Show a recording, or convert it for another tool", run};
