/* Tells the kinds of input apart, and explains what is wrong with one. */
#include "userspace/profile/folded_input.h"
#include "userspace/profile/profile_store.h"
#include "userspace/recording/reader.h"
#include "userspace/system/units.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

/* How far a file's modification time may lag behind its last sample. */
#define MODIFIED_SLACK_NS (60 * NS_PER_SECOND)

static const struct profile_load_options default_options;

static struct error *read_recording(struct profile *profile, FILE *stream, const char *name,
                                    const struct profile_load_options *options, struct recording_extent *extent)
{
    struct recording_visitor visitor = profile_visitor(profile);
    SCOPED(recording_reader_destroy_scoped) struct recording_reader *reader = recording_reader_create(&visitor);
    recording_reader_limit(reader, options->range.since_ns, options->range.until_ns);
    TRY(recording_read(reader, stream, extent));
    if (!extent->unknown)
        return NULL;
    /* The note goes with a page or a summary that is passed on. A folder's files get one warning between them. */
    SCOPED_FREE char *text = recording_explain_unknown(extent->unknown);
    size_t notes = profile->notes.count;
    TRY(visitor.note(visitor.context, strings_keep(visitor.strings, text)));
    if (profile->notes.count > notes || notes == PROFILE_MAX_NOTES)
        warnings_add(&options->warnings, "%s: %s", name, text);
    return NULL;
}

static struct error *cannot_mix(const char *name)
{
    return error_create(ERROR_USAGE,
                        "%s: recordings and folded files cannot be merged; first write the recordings with -f folded",
                        name);
}

static struct error *load_recording(struct profile *profile, FILE *stream, const char *name,
                                    const struct profile_load_options *options)
{
    if (profile->folded)
        return cannot_mix(name);
    struct recording_extent extent;
    SCOPED_ERROR struct error *error = read_recording(profile, stream, name, options, &extent);
    if (error && error->code == ERROR_DAMAGED)
        return error_create(ERROR_DAMAGED,
                            "%s is damaged after byte %" PRIu64 ": %s\n"
                            "what comes before can be saved with head -c %" PRIu64,
                            name, extent.whole_bytes, error->message, extent.whole_bytes);
    if (error)
        return error_prefix(TAKE_POINTER(error), "%s", name);
    if (extent.cut || !extent.finished)
        warnings_add(&options->warnings,
                     "%s is cut short or still being written; read up to its last whole chunk, at byte %" PRIu64, name,
                     extent.whole_bytes);
    return NULL;
}

struct error *profile_load_stream(struct profile *profile, FILE *stream, const char *name,
                                  const struct profile_load_options *options)
{
    options = options ?: &default_options;
    int first = getc(stream);
    if (first == EOF && ferror(stream))
        return error_from_errno(errno, "cannot read %s", name);
    if (first == EOF) {
        warnings_add(&options->warnings, "%s is empty", name);
        return NULL;
    }
    ungetc(first, stream);
    if (recording_starts_with(first))
        return load_recording(profile, stream, name, options);
    if (!profile->folded && (profile->start_ns || profile->processes.count))
        return cannot_mix(name);
    return folded_read(profile, stream, name, options);
}

/*
 * The daemon's folder changes while it is read: the oldest file may go, and the newest may end inside a chunk. One bad
 * file must not hide the others.
 */
static struct error *load_folder_file(struct profile *profile, const char *path,
                                      const struct profile_load_options *options)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_mtime * NS_PER_SECOND + MODIFIED_SLACK_NS < options->range.since_ns)
        return NULL;
    SCOPED_FILE FILE *stream = fopen(path, "re");
    if (!stream)
        return errno == ENOENT ? NULL : error_from_errno(errno, "cannot read %s", path);
    struct recording_extent extent;
    SCOPED_ERROR struct error *error = read_recording(profile, stream, path, options, &extent);
    if (error && error->code == ERROR_LIMIT)
        return TAKE_POINTER(error);
    if (error)
        warnings_add(&options->warnings, "%s is read only up to byte %" PRIu64 ": %s", path, extent.whole_bytes,
                     error->message);
    return NULL;
}

static int is_recording_name(const struct dirent *entry)
{
    const char *suffix = strrchr(entry->d_name, '.');
    return suffix && !strcmp(suffix, ".data");
}

static struct error *load_folder(struct profile *profile, const char *folder,
                                 const struct profile_load_options *options)
{
    if (profile->folded)
        return cannot_mix(folder);
    SCOPED_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_recording_name, alphasort);
    if (count < 0)
        return error_from_errno(errno, "cannot read the folder %s", folder);
    if (!count)
        return error_create(ERROR_FAILURE, "the folder %s holds no *.data recordings", folder);
    struct error *error = NULL;
    for (int i = 0; i < count; i++) {
        SCOPED_FREE char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        error = error ?: load_folder_file(profile, path, options);
        free(entries[i]);
    }
    return error;
}

struct error *profile_load(struct profile *profile, const char *path, const struct profile_load_options *options)
{
    options = options ?: &default_options;
    if (!strcmp(path, "-"))
        return profile_load_stream(profile, stdin, "standard input", options);
    struct stat status;
    if (!stat(path, &status) && S_ISDIR(status.st_mode))
        return load_folder(profile, path, options);
    SCOPED_FILE FILE *stream = fopen(path, "re");
    if (!stream)
        return error_from_errno(errno, "cannot read %s", path);
    return profile_load_stream(profile, stream, path, options);
}
