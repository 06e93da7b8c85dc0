#include "userspace/tools/stat/result_saver.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>

enum {
    LOCK_PAUSE_US = 10000,
    SILENT_LOCK_TRIES = 200,
};

static enum result_format format_of(const char *path)
{
    const char *suffix = strrchr(path, '.') ?: "";
    if (!strcasecmp(suffix, ".json"))
        return RESULT_JSON;
    return strcasecmp(suffix, ".csv") != 0 ? RESULT_TSV : RESULT_CSV;
}

/* Such a file must be written only once. */
static bool is_stream(const char *path)
{
    struct stat status;
    return !strcmp(path, "-") || (!stat(path, &status) && !S_ISREG(status.st_mode));
}

static struct error *load_earlier(const struct result_saver *saver, struct results *earlier)
{
    if (access(saver->path, F_OK))
        return NULL;
    bool has_extras = false;
    invoker_enter_files(saver->invoker);
    struct error *error = result_file_read(saver->path, &(struct warnings){0}, earlier, &has_extras);
    invoker_leave_files(saver->invoker);
    if (!error && has_extras)
        error = error_create(ERROR_FAILURE, "%s has titles or columns that would be lost; choose another file with -o",
                             saver->path);
    return error_prefix(error, "cannot append");
}

/* Parallel jobs may append to one file. The lock is on its folder, as each save replaces the file itself. */
static struct error *try_lock(const struct result_saver *saver, int *locked_fd)
{
    invoker_enter_files(saver->invoker);
    SCOPED_FREE char *copy = realpath(saver->path, NULL) ?: xstrdup(saver->path);
    SCOPED_FD int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    invoker_leave_files(saver->invoker);
    if (fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB))
        *locked_fd = take_fd(&fd);
    else if (errno != EWOULDBLOCK)
        return error_create(ERROR_FAILURE,
                            "cannot append: the folder of %s cannot be locked: %s; choose another place with -o",
                            saver->path, strerror(errno));
    return NULL;
}

/* Leaves `locked_fd` at -1 only if ghcprof is asked to stop. */
static struct error *await_lock(const struct result_saver *saver, int *locked_fd)
{
    for (uint64_t tries = 0;; tries++) {
        TRY(try_lock(saver, locked_fd));
        if (*locked_fd >= 0 || (tries >= SILENT_LOCK_TRIES && saver->must_stop(saver->context)))
            return NULL;
        if (tries == SILENT_LOCK_TRIES)
            warnings_add(
                &saver->warnings,
                "waiting to append to %s, whose folder another process has locked; Ctrl-C saves the runs beside it",
                saver->path);
        usleep(LOCK_PAUSE_US);
    }
}

struct error *result_saver_start(struct result_saver *saver)
{
    SCOPED(output_file_deinit) struct output_file file = {0};
    struct stat status;
    /* Closing a pipe would tell its reader that nothing comes. */
    if (stat(saver->path, &status) || !S_ISFIFO(status.st_mode))
        TRY(output_file_open(saver->path, saver->invoker, &file));
    saver->named = (struct saved_file){.path = xstrdup(saver->path), .version = file.version};
    if (is_stream(saver->path))
        return NULL;
    if (saver->append || file.version.st_size)
        saver->partial.path = xasprintf("%s" PARTIAL_SUFFIX, file.path);
    if (!saver->append) {
        if (saver->partial.path)
            lstat(saver->partial.path, &saver->partial.version);
        return NULL;
    }
    SCOPED_RESULTS struct results earlier = {0};
    SCOPED_FD int lock = -1;
    return try_lock(saver, &lock) ?: load_earlier(saver, &earlier);
}

static struct error *write_to(const struct result_saver *saver, const struct results *results,
                              enum output_manner manner, struct saved_file *saved)
{
    SCOPED(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(saved->path, saver->invoker, &file));
    file.version = saved->version;
    result_file_write(results, format_of(saver->path), file.stream);
    TRY(output_file_finish_as(&file, manner));
    saved->version = file.version;
    saved->written = true;
    if (file.number) {
        free(saved->path);
        saved->path = TAKE_POINTER(file.path);
    }
    return NULL;
}

static struct error *append(struct result_saver *saver, const struct results *results, enum save_moment moment)
{
    if (saver->saved_rows == results->rows.count)
        return NULL;
    SCOPED_FD int lock = -1;
    TRY(moment == SAVE_UNDER_WAY ? try_lock(saver, &lock) : await_lock(saver, &lock));
    if (lock < 0 && moment == SAVE_UNDER_WAY)
        return NULL;
    SCOPED_RESULTS struct results merged = {0};
    if (lock >= 0)
        TRY(load_earlier(saver, &merged));
    results_copy_rows(&merged, results, saver->saved_rows);
    TRY(lock >= 0 ? write_to(saver, &merged, OUTPUT_REPLACE, &saver->named)
                  : write_to(saver, &merged, OUTPUT_SPARE_OTHERS, &saver->partial));
    saver->saved_rows = results->rows.count;
    if (lock < 0)
        warnings_add(&saver->warnings, "the runs that could not be appended are in %s", saver->partial.path);
    return NULL;
}

static void remove_partial(const struct result_saver *saver)
{
    struct stat now;
    invoker_enter_files(saver->invoker);
    if (saver->partial.path && saver->partial.written && !lstat(saver->partial.path, &now) &&
        output_file_same_version(&now, &saver->partial.version))
        unlink(saver->partial.path);
    invoker_leave_files(saver->invoker);
}

struct error *result_saver_save(struct result_saver *saver, const struct results *results, enum save_moment moment)
{
    if (is_stream(saver->path))
        return moment == SAVE_UNDER_WAY ? NULL : write_to(saver, results, OUTPUT_REPLACE, &saver->named);
    if (saver->append)
        return append(saver, results, moment);
    bool aside = saver->partial.path && moment != SAVE_COMPLETE;
    TRY(write_to(saver, results, OUTPUT_SPARE_OTHERS, aside ? &saver->partial : &saver->named));
    if (moment == SAVE_UNDER_WAY)
        return NULL;
    if (aside) {
        warnings_add(&saver->warnings, "%s is unchanged, since the runs did not all succeed; they are in %s",
                     saver->path, saver->partial.path);
        return NULL;
    }
    remove_partial(saver);
    if (strcmp(saver->named.path, saver->path) != 0)
        warnings_add(&saver->warnings, "another run took the name %s, so these results are in %s", saver->path,
                     saver->named.path);
    return NULL;
}

void result_saver_deinit(struct result_saver *saver)
{
    free(saver->named.path);
    free(saver->partial.path);
}
