#include "userspace/tools/record/outputs.h"

#include "base/text.h"
#include "userspace/formats/summary_text.h"
#include "userspace/profile/thinning.h"
#include "userspace/recording/wire.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>

/* From so many, a share is good to a fifth of a point. */
enum {
    MOST_SAMPLES_OF_A_THINNED_VIEW = 250000
};

struct error *outputs_add(struct outputs *outputs, const char *path, const struct format *named)
{
    bool to_screen = !strcmp(path, "-");
    const struct format *format = to_screen && named ? named : format_by_path(path);
    if (!format && !format_path_is_recording(path) && !(format = named))
        return error_create(ERROR_USAGE,
                            "cannot tell the format of '%s'; end its name in .data, .folded, .svg, .html, .json, "
                            ".speedscope.json, .trace.json or .pb.gz, or give -f",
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
    VEC_FOR_EACH (output, &outputs->list) {
        TRY(output_file_open(output->path, invoker, &output->file));
        /* It has failed until it is seen not to, since a ghcprof that is killed cannot say so. */
        output_file_set_failed(&output->file, true);
    }
    outputs->profile = profile_create();
    outputs->query = (struct query){.has_event = true, .event = shown};
    outputs->summary = summary_create(outputs->profile, &outputs->query);
    return NULL;
}

/* A link stays as the user gave it. */
static const char *shown_path(const struct record_output *output)
{
    return output->file.number ? output->file.path : output->path;
}

/* A recording takes its name with its first chunks, so that it can be read while it grows, or after a crash. */
static struct error *append(struct record_output *output, const uint8_t *bytes, size_t length)
{
    if (fwrite(bytes, 1, length, output->file.stream) == length && !fflush(output->file.stream))
        return output_file_publish(&output->file, OUTPUT_KEEP_OLD);
    const char *outcome = "it holds the samples up to then";
    if (output->file.temporary_path)
        outcome = output->file.version.st_ino
                      ? "nothing of this run was saved, and the file of that name is an earlier one"
                      : "nothing of this run was saved there";
    return error_create(ERROR_FAILURE, "cannot write %s: %s; %s. Make room, or choose another place with -o",
                        shown_path(output), strerror(errno), outcome);
}

static bool can_read_back(const struct record_output *recording)
{
    return !recording->failure && recording->file.stream &&
           (fcntl(fileno(recording->file.stream), F_GETFL) & O_ACCMODE) == O_RDWR;
}

static struct error *take_chunks(void *context, const uint8_t *bytes, size_t length, bool starts_segment)
{
    (void)starts_segment;
    struct outputs *outputs = context;
    bool anywhere_to_go = outputs->keeps_samples;
    VEC_FOR_EACH (output, &outputs->list) {
        if (!output->format && !output->failure)
            output->failure = append(output, bytes, length);
        anywhere_to_go |= !output->format && !output->failure;
    }
    TRY(profile_feed(outputs->profile, bytes, length));
    if (outputs->may_thin && outputs->profile->samples.count > MOST_SAMPLES_OF_A_THINNED_VIEW &&
        can_read_back(outputs->list.items))
        outputs->keeps_samples = false;
    if (!outputs->keeps_samples) {
        summary_update(outputs->summary);
        outputs->dropped_samples += outputs->profile->samples.count;
        profile_drop_samples(outputs->profile);
    }
    return anywhere_to_go ? NULL : error_create(ERROR_FAILURE, "the recording ended early");
}

struct recording_sink outputs_sink(struct outputs *outputs)
{
    return (struct recording_sink){take_chunks, outputs};
}

static bool share_stem(const char *left, const char *right)
{
    size_t length = (size_t)(strchrnul(basename(left), '.') - left);
    return !strncmp(left, right, length) && right[length] == '.';
}

static void print_written(const struct record_output *output, long bytes, FILE *screen)
{
    SCOPED_FREE char *path = text_clean(xstrdup(shown_path(output)));
    SCOPED_FREE char *wanted = text_clean(xstrdup(output->path));
    fprintf(screen, "Wrote %s (%s)", path, units_bytes((uint64_t)MAX(bytes, 0)).text);
    if (output->file.number)
        fprintf(screen, ", since another run took the name %s", wanted);
    else if (output->file.moved_to_failed)
        fprintf(screen, "; the previous run failed, so its file is %s.failed, and %s.old is from before", path, path);
    fputc('\n', screen);
}

static struct error *finish_one(const struct outputs *outputs, struct record_output *output, bool failed, FILE *screen)
{
    TRY(TAKE_POINTER(output->failure));
    struct chunk_header end = chunk_end_mark();
    if (output->format)
        TRY(output->format->render(outputs->profile, &outputs->query, output->file.stream));
    else
        TRY(append(output, (const uint8_t *)&end, sizeof(end)));
    /* A page goes with its recording: ghcprof.2.html with ghcprof.2.data. */
    VEC_FOR_EACH (other, &outputs->list)
        if (output->format && !other->format && other->file.number && share_stem(other->path, output->path))
            output->file.number = other->file.number;
    long bytes = ftell(output->file.stream);
    output_file_set_failed(&output->file, failed);
    TRY(output_file_finish_as(&output->file, OUTPUT_SPARE_OTHERS));
    if (strcmp(output->path, "-") != 0)
        print_written(output, bytes, screen);
    return NULL;
}

/* Replaces the profile, whose samples were dropped, with a part of what the recording holds. */
static struct error *read_back(struct outputs *outputs)
{
    summary_destroy(TAKE_POINTER(outputs->summary));
    profile_destroy(outputs->profile);
    outputs->profile = profile_create();
    int fd = fcntl(fileno(outputs->list.items->file.stream), F_DUPFD_CLOEXEC, 0);
    SCOPED_FILE FILE *recording = fd < 0 ? NULL : fdopen(fd, "r");
    if (!recording || fseek(recording, 0, SEEK_SET))
        return error_from_errno(errno, "cannot read the recording back for its page");
    struct error *error =
        thinning_load(outputs->profile, recording, outputs->dropped_samples / MOST_SAMPLES_OF_A_THINNED_VIEW + 1);
    fclose(TAKE_POINTER(recording));
    fseek(outputs->list.items->file.stream, 0, SEEK_END);
    return error;
}

struct error *outputs_finish(struct outputs *outputs, bool failed, FILE *screen)
{
    summary_update(outputs->summary);
    fputc('\n', screen);
    summary_print(outputs->summary, screen);
    fputc('\n', screen);
    struct error *failures = NULL;
    if (outputs->may_thin && !outputs->keeps_samples)
        outputs->list.items[1].failure = read_back(outputs);
    VEC_FOR_EACH (output, &outputs->list) {
        struct error *error = finish_one(outputs, output, failed, screen);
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
