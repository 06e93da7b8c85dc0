#include "userspace/tools/record/outputs.h"

#include "base/text.h"
#include "userspace/formats/summary_text.h"
#include "userspace/recording/wire.h"
#include "userspace/system/units.h"

#include <errno.h>

struct error *outputs_add(struct outputs *outputs, const char *path, const struct format *named)
{
    bool to_screen = !strcmp(path, "-");
    const struct format *format = to_screen && named ? named : format_by_path(path);
    if (!format && !format_path_is_recording(path) && !(format = named))
        return error_create(ERROR_USAGE,
                            "cannot tell the format of '%s'; end its name in .data, .folded, .svg, .html, .json, "
                            ".speedscope.json or .pb.gz, or give -f",
                            path);
    VEC_FOR_EACH (output, &outputs->list)
        if (!strcmp(output->path, path))
            return error_create(ERROR_USAGE, "'%s' is given twice; give each -o its own file", path);
    VEC_PUSH(&outputs->list, (struct record_output){.path = path, .format = format});
    outputs->keeps_samples |= format != NULL;
    return NULL;
}

struct error *outputs_open(struct outputs *outputs, enum event shown, const struct invoker *invoker)
{
    VEC_FOR_EACH (output, &outputs->list)
        TRY(output_file_open(output->path, invoker, &output->file));
    outputs->profile = profile_create();
    outputs->query = (struct query){.has_event = true, .event = shown};
    outputs->summary = summary_create(outputs->profile, &outputs->query);
    return NULL;
}

/* A recording takes its name with its first chunks, so that it can be read while it grows, or after a crash. */
static struct error *append(struct record_output *output, const uint8_t *bytes, size_t length)
{
    if (fwrite(bytes, 1, length, output->file.stream) != length || fflush(output->file.stream))
        return error_create(ERROR_FAILURE, "cannot write %s: %s; it holds the samples up to then", output->path,
                            strerror(errno));
    return output_file_publish(&output->file, true);
}

static struct error *take_chunks(void *context, const uint8_t *bytes, size_t length, bool starts_segment)
{
    (void)starts_segment;
    struct outputs *outputs = context;
    bool anywhere_to_go = outputs->keeps_samples;
    VEC_FOR_EACH (output, &outputs->list) {
        if (!output->format && !output->failure)
            output->failure = append(output, bytes, length);
        anywhere_to_go |= !output->failure;
    }
    TRY(profile_feed(outputs->profile, bytes, length));
    if (!outputs->keeps_samples) {
        summary_update(outputs->summary);
        profile_drop_samples(outputs->profile);
    }
    return anywhere_to_go ? NULL : error_create(ERROR_FAILURE, "the recording ended early");
}

struct recording_sink outputs_sink(struct outputs *outputs)
{
    return (struct recording_sink){take_chunks, outputs};
}

static struct error *finish_one(const struct outputs *outputs, struct record_output *output, FILE *screen)
{
    TRY(TAKE_POINTER(output->failure));
    struct chunk_header end = chunk_end_mark();
    if (output->format)
        TRY(output->format->render(outputs->profile, &outputs->query, output->file.stream));
    else
        TRY(append(output, (const uint8_t *)&end, sizeof(end)));
    long bytes = ftell(output->file.stream);
    TRY(output_file_finish(&output->file));
    SCOPED_FREE char *path = text_clean(xstrdup(output->path));
    if (strcmp(path, "-") != 0)
        fprintf(screen, "Wrote %s (%s)\n", path, units_bytes((uint64_t)MAX(bytes, 0)).text);
    return NULL;
}

struct error *outputs_finish(struct outputs *outputs, FILE *screen)
{
    summary_update(outputs->summary);
    fputc('\n', screen);
    summary_print(outputs->summary, screen);
    fputc('\n', screen);
    struct error *failures = NULL;
    VEC_FOR_EACH (output, &outputs->list) {
        struct error *error = finish_one(outputs, output, screen);
        if (error && failures)
            error = error_prefix(error, "%s\nand", failures->message);
        if (error) {
            error_destroy(failures);
            failures = error;
        }
    }
    return failures;
}

void outputs_deinit(struct outputs *outputs)
{
    VEC_FOR_EACH (output, &outputs->list) {
        output_file_deinit(&output->file);
        error_destroy(output->failure);
    }
    free(outputs->list.items);
    if (outputs->summary)
        summary_destroy(outputs->summary);
    if (outputs->profile)
        profile_destroy(outputs->profile);
}
