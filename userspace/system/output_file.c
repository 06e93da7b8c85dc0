#include "userspace/system/output_file.h"

#include "userspace/system/output_name.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>

static struct error *cannot_write(const char *path, int errnum)
{
    struct error *error =
        error_create(ERROR_FAILURE, "cannot write %s: %s; choose another place with -o", path, strerror(errnum));
    error->errnum = errnum;
    return error;
}

static bool trusted_owner(const struct stat *status, const struct invoker *invoker)
{
    return status->st_uid == 0 || status->st_uid == invoker->uid;
}

/* Refuses a path that leads through another user's link, at any of its components. */
static struct error *check_links(const char *path, const struct invoker *invoker)
{
    SCOPED_FREE char *prefix = xstrdup(path);
    for (size_t length = strlen(prefix); length; length--) {
        struct stat status;
        if (prefix[length] && prefix[length] != '/')
            continue;
        prefix[length] = 0;
        if (!lstat(prefix, &status) && S_ISLNK(status.st_mode) && !trusted_owner(&status, invoker))
            return error_create(ERROR_FAILURE,
                                "will not write %s: %s is another user's symbolic link; choose another place with -o",
                                path, prefix);
    }
    return NULL;
}

static struct error *open_as_invoker(struct output_file *file)
{
    TRY(check_links(file->path, file->invoker));
    struct stat status;
    bool exists = !stat(file->path, &status);
    int fd;
    if (exists && S_ISDIR(status.st_mode))
        return cannot_write(file->path, EISDIR);
    if (exists && !S_ISREG(status.st_mode)) {
        if (!trusted_owner(&status, file->invoker))
            return error_create(ERROR_FAILURE, "will not write %s: it is another user's pipe or device", file->path);
        fd = open(file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        if (exists && faccessat(AT_FDCWD, file->path, W_OK, AT_EACCESS))
            return cannot_write(file->path, errno);
        /* The user's own link keeps pointing at the file. */
        struct stat link;
        char *target = exists && !lstat(file->path, &link) && S_ISLNK(link.st_mode) ? realpath(file->path, NULL) : NULL;
        if (target) {
            free(file->path);
            file->path = target;
        }
        uint32_t unique = 0;
        if (getrandom(&unique, sizeof(unique), 0) < 0)
            return cannot_write(file->path, errno);
        SCOPED_FREE char *temporary = xasprintf("%s.%08x.tmp", file->path, unique);
        fd = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (fd >= 0) {
            file->temporary_path = TAKE_POINTER(temporary);
            output_name_hold(fd);
            lstat(file->path, &file->version);
        }
    }
    if (fd < 0 || !(file->stream = fdopen(fd, "w")))
        return cannot_write(file->path, errno);
    return NULL;
}

struct error *output_file_open(const char *path, const struct invoker *invoker, struct output_file *file)
{
    *file = (struct output_file){.path = xstrdup(path), .invoker = invoker};
    if (!strcmp(path, "-")) {
        file->stream = stdout;
        return NULL;
    }
    invoker_enter_files(invoker);
    struct error *error = *path ? open_as_invoker(file) : cannot_write("''", ENOENT);
    invoker_leave_files(invoker);
    if (error)
        output_file_deinit(file);
    return error;
}

void output_file_set_failed(struct output_file *file, bool failed)
{
    struct stat status;
    file->failed = failed;
    if (file->stream == stdout || fstat(fileno(file->stream), &status) || !S_ISREG(status.st_mode))
        return;
    invoker_enter_files(file->invoker);
    output_name_mark(fileno(file->stream), failed);
    invoker_leave_files(file->invoker);
}

struct error *output_file_publish(struct output_file *file, enum output_manner manner)
{
    if (!file->temporary_path)
        return NULL;
    invoker_enter_files(file->invoker);
    int errnum = output_name_take(file, manner);
    invoker_leave_files(file->invoker);
    if (errnum)
        return cannot_write(file->path, errnum);
    free(TAKE_POINTER(file->temporary_path));
    return NULL;
}

struct error *output_file_finish_as(struct output_file *file, enum output_manner manner)
{
    errno = 0;
    if (fflush(file->stream) || ferror(file->stream))
        return cannot_write(file->path, errno ?: EIO);
    FILE *stream = TAKE_POINTER(file->stream);
    if (stream == stdout)
        return NULL;
    /* Closing may be what reports a full disk, so it comes first. The copy keeps the file's lock meanwhile. */
    SCOPED_FD int fd = fcntl(fileno(stream), F_DUPFD_CLOEXEC, 0);
    if (fclose(stream))
        return cannot_write(file->path, errno);
    TRY(output_file_publish(file, manner));
    fstat(fd, &file->version);
    invoker_enter_files(file->invoker);
    output_name_settle(file);
    invoker_leave_files(file->invoker);
    return NULL;
}

struct error *output_file_finish(struct output_file *file)
{
    return output_file_finish_as(file, OUTPUT_REPLACE);
}

bool output_file_same_version(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino && left->st_size == right->st_size &&
           left->st_mtim.tv_sec == right->st_mtim.tv_sec && left->st_mtim.tv_nsec == right->st_mtim.tv_nsec;
}

void output_file_deinit(struct output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary_path) {
        invoker_enter_files(file->invoker);
        unlink(file->temporary_path);
        invoker_leave_files(file->invoker);
    }
    free(file->temporary_path);
    free(file->path);
    *file = (struct output_file){0};
}

struct error *output_file_check_not_input(const char *path, const char *const *inputs, size_t input_count)
{
    struct stat output, input;
    if (stat(path, &output) || !S_ISREG(output.st_mode))
        return NULL;
    for (size_t i = 0; i < input_count; i++)
        if (!stat(inputs[i], &input) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_create(ERROR_USAGE, "%s is an input too, and would be lost; choose another name with -o",
                                path);
    return NULL;
}
