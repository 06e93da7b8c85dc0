#include "userspace/profile/rename.h"

#include "symbolize/debug_search.h"
#include "userspace/source/line_names.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* A file that the symbolizer has open. */
struct opened {
    int fd;
    uint32_t handle;
    struct file_info info;
};

struct given_file {
    const char *path;
    struct opened opened;
    bool used;
};

struct renamer {
    struct profile *profile;
    struct symbolizer *symbolizer;
    struct debug_search *search;
    const struct warnings *warnings;
    struct strings *strings;
    VEC(struct given_file) given;
    const struct recording_file *file; /* the one being renamed */
    struct opened found;               /* by the search for it */
    size_t files_renamed;
};

static void close_opened(struct renamer *renamer, struct opened *opened)
{
    if (opened->fd < 0)
        return;
    symbolizer_close(renamer->symbolizer, opened->handle);
    close(take_fd(&opened->fd));
}

static void renamer_deinit(struct renamer *renamer)
{
    VEC_FOR_EACH (given, &renamer->given)
        close_opened(renamer, &given->opened);
    free(renamer->given.items);
    debug_search_destroy(renamer->search);
    symbolizer_destroy(renamer->symbolizer);
}

static struct error *open_given(struct renamer *renamer, const char *path)
{
    SCOPED_FD int fd = debug_search_open(-1, path);
    if (fd < 0)
        return error_from_errno(errno, "cannot open the debug file %s", path);
    struct given_file given = {.path = path};
    TRY(symbolizer_open(renamer->symbolizer, fd, path, -1, &given.opened.handle, &given.opened.info));
    given.opened.fd = take_fd(&fd);
    VEC_PUSH(&renamer->given, given);
    return NULL;
}

/* Takes `fd` if it is the recorded file, or has that file's build id. */
static bool open_as_recorded(struct renamer *renamer, int fd, struct opened *opened)
{
    const struct recording_file *file = renamer->file;
    SCOPED_ERROR struct error *error =
        symbolizer_open(renamer->symbolizer, fd, file->path, -1, &opened->handle, &opened->info);
    if (error)
        return false;
    struct stat status;
    bool same = *file->build_id
                    ? !strcmp(file->build_id, opened->info.build_id)
                    : !fstat(fd, &status) && (uint64_t)status.st_size == file->bytes &&
                          status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec == file->modified_ns;
    if (same)
        opened->fd = fd;
    else
        symbolizer_close(renamer->symbolizer, opened->handle);
    return same;
}

static bool take_candidate(void *context, int fd, const char *path)
{
    struct renamer *renamer = context;
    if (open_as_recorded(renamer, fd, &renamer->found))
        return true;
    warnings_add(renamer->warnings, "ignoring %s as debug data for %s: it does not have the build id %s", path,
                 renamer->file->path, renamer->file->build_id);
    return false;
}

static bool open_original(struct renamer *renamer, struct opened *original)
{
    SCOPED_FREE char *path = xasprintf("%s%s", renamer->file->root, renamer->file->path);
    SCOPED_FD int fd = debug_search_open(-1, path);
    return fd >= 0 && open_as_recorded(renamer, fd, original) && take_fd(&fd) >= 0;
}

static int worth(const struct name *name)
{
    if (name->flags & (NAME_UNNAMED | NAME_GUESS))
        return *name->module && *name->module != '~';
    return name->line || name->function_line ? 3 : 2;
}

static void rename_locations(struct renamer *renamer, uint32_t file, uint32_t handle, bool only_with_debug_file)
{
    SCOPED_VEC VEC(uint64_t) addresses = {0};
    VEC_FOR_EACH (location, &renamer->profile->locations)
        if (location->file == file)
            VEC_PUSH(&addresses, location->address);
    SCOPED_FREE struct name *names = xcalloc(addresses.count, sizeof(*names));
    /* The symbolizer has warned of a failure. */
    SCOPED_ERROR struct error *error =
        symbolizer_name(renamer->symbolizer, handle, addresses.items, addresses.count, renamer->strings, names);
    if (error || (only_with_debug_file && !symbolizer_debug_path(renamer->symbolizer, handle)))
        return;
    renamer->files_renamed++;
    const struct recording_file *recorded = renamer->file;
    SCOPED(line_names_deinit)
    struct line_names lines = {
        .origin = {.root = recorded->root, .binary = recorded->path, .owner = SOURCE_OWNER_UNKNOWN},
        .built_ns = recorded->modified_ns};
    for (size_t i = 0; i < addresses.count; i++)
        line_names_improve(&lines, addresses.items[i], renamer->strings, &names[i]);
    const struct name *name = names;
    VEC_FOR_EACH (location, &renamer->profile->locations) {
        if (location->file != file)
            continue;
        if (worth(name) && worth(name) >= worth(&location->name))
            location->name = *name;
        name++;
    }
}

/* The original has the code and IPE data that a file of only debug sections lacks, so it is used if it is still there.
 */
static void rename_file(struct renamer *renamer, uint32_t file)
{
    const struct recording_file *recorded = renamer->file = &renamer->profile->files.items[file].file;
    struct opened *opened = &renamer->found;
    bool original = open_original(renamer, opened);
    VEC_FOR_EACH (given, &renamer->given) {
        if (strcmp(given->opened.info.build_id, recorded->build_id) != 0)
            continue;
        if (original) {
            given->used |=
                symbolizer_offer_debug_file(renamer->symbolizer, opened->handle, given->opened.fd, given->path);
        } else if (*recorded->build_id && opened->fd < 0) {
            SCOPED_FD int fd = fcntl(given->opened.fd, F_DUPFD_CLOEXEC, 0);
            given->used |= open_as_recorded(renamer, fd, opened) && take_fd(&fd) >= 0;
        }
    }
    struct debug_query query = {
        .fd = -1, .root_fd = -1, .path = recorded->path, .build_id = recorded->build_id, .link = ""};
    if (opened->fd < 0 && *recorded->build_id)
        debug_search_run(renamer->search, &query, take_candidate, renamer);
    if (opened->fd >= 0)
        rename_locations(renamer, file, opened->handle, original);
    close_opened(renamer, opened);
}

struct error *profile_rename(struct profile *profile, const struct symbolizer_options *options,
                             const char *const *debug_files, size_t debug_file_count, struct strings *strings)
{
    SCOPED(renamer_deinit)
    struct renamer renamer = {.profile = profile, .warnings = &options->warnings, .strings = strings, .found.fd = -1};
    TRY(symbolizer_create(options, &renamer.symbolizer));
    TRY(debug_search_create(options, &renamer.search));
    for (size_t i = 0; i < debug_file_count; i++)
        TRY(open_given(&renamer, debug_files[i]));
    for (uint32_t file = 0; file < profile->files.count; file++)
        rename_file(&renamer, file);
    VEC_FOR_EACH (given, &renamer.given)
        if (!given->used)
            warnings_add(renamer.warnings,
                         "%s adds no names: it is stripped, or from another build than the recorded files",
                         given->path);
    if (!renamer.files_renamed && !debug_file_count)
        warnings_add(renamer.warnings, "found no debug data for any recorded file");
    return NULL;
}
