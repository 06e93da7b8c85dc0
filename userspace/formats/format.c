#include "userspace/formats/format.h"

#include "base/buffer.h"
#include "userspace/formats/comparison_output.h"
#include "userspace/formats/flame/svg.h"
#include "userspace/formats/folded.h"
#include "userspace/formats/html/html.h"
#include "userspace/formats/pprof.h"
#include "userspace/formats/speedscope.h"
#include "userspace/formats/summary_json.h"
#include "userspace/formats/summary_text.h"
#include "userspace/formats/text.h"
#include "userspace/formats/trace.h"
#include "userspace/profile/summary.h"

static struct error *render_summary(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED(summary_destroy_scoped) struct summary *summary = summary_create(profile, query);
    summary_update(summary);
    summary_print(summary, out);
    return NULL;
}

static struct error *render_json(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED(summary_destroy_scoped) struct summary *summary = summary_create(profile, query);
    summary_update(summary);
    return summary_write_json(summary, out);
}

static const struct format formats[] = {
    {"summary", NULL, false, render_summary, comparison_write_text},
    {"top", NULL, false, text_render_top, comparison_write_text},
    {"tree", NULL, false, text_render_tree, NULL},
    {"folded", ".folded", false, folded_render, comparison_write_folded},
    {"svg", ".svg", false, svg_render, svg_render_comparison},
    {"html", ".html", false, html_render, html_render_comparison},
    {"speedscope", ".speedscope.json", false, speedscope_render, NULL},
    {"trace", ".trace.json", false, trace_render, NULL},
    {"pprof", ".pb.gz", true, pprof_render, NULL},
    {"json", ".json", false, render_json, comparison_write_json},
};

struct error *format_by_name(const char *name, const struct format **format)
{
    SCOPED_BUFFER struct buffer known = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(formats); i++) {
        if (!strcmp(name, formats[i].name)) {
            *format = &formats[i];
            return NULL;
        }
        buffer_printf(&known, "%s%s", i ? ", " : "", formats[i].name);
    }
    return error_create(ERROR_USAGE, "there is no format '%s'; choose from %s", name, known.bytes);
}

static bool ends_with(const char *path, const char *suffix)
{
    size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && !strcasecmp(path + length - suffix_length, suffix);
}

const struct format *format_by_path(const char *path)
{
    if (!strcmp(path, "-"))
        path = ".folded";
    const struct format *best = NULL;
    for (const struct format *format = formats; format < formats + ARRAY_LENGTH(formats); format++)
        if (format->suffix && ends_with(path, format->suffix) &&
            (!best || strlen(format->suffix) > strlen(best->suffix)))
            best = format;
    return best;
}

bool format_path_is_recording(const char *path)
{
    return strcmp(path, "-") != 0 && (ends_with(path, ".data") || !strchr(basename(path), '.'));
}
