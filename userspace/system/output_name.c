#include "userspace/system/output_name.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/xattr.h>

/* An attribute follows its file through renames, and changes no format. Without one, NAME.older still helps. */
#define FAILED_MARK "user.ghcprof.failed"

enum {
    MAX_NUMBER = 10000
};

/* Not flock, which a script may itself hold on the file. False only if another has the lock. */
static bool try_lock(int fd)
{
    struct flock last_byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = INT64_MAX - 1, .l_len = 1};
    return !fcntl(fd, F_OFD_SETLK, &last_byte) || (errno != EAGAIN && errno != EACCES);
}

void output_name_hold(int fd)
{
    try_lock(fd);
}

void output_name_mark(int fd, bool failed)
{
    if (failed)
        fsetxattr(fd, FAILED_MARK, "", 0, 0);
    else
        fremovexattr(fd, FAILED_MARK);
}

static bool is_marked_failed(const char *path)
{
    return lgetxattr(path, FAILED_MARK, NULL, 0) >= 0;
}

static bool holds_good_result(const char *path)
{
    struct stat status;
    return !lstat(path, &status) && S_ISREG(status.st_mode) && status.st_size && !is_marked_failed(path);
}

/* Gives 0 or an errno, EEXIST if the name is taken. */
static int rename_to_free_name(const char *from, const char *to)
{
    if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
        return 0;
    if (errno != EINVAL)
        return errno;
    /* NFS lacks that flag, and some file systems lack links too. */
    if (!link(from, to))
        return unlink(from) ? errno : 0;
    if (errno == EEXIST || !access(to, F_OK))
        return EEXIST;
    return rename(from, to) ? errno : 0;
}

static int move_to_old(struct output_file *file)
{
    SCOPED_FREE char *old = xasprintf("%s.old", file->path);
    SCOPED_FREE char *older = xasprintf("%s.older", file->path);
    SCOPED_FREE char *failed = xasprintf("%s.failed", file->path);
    if (holds_good_result(old)) {
        file->moved_to_failed = is_marked_failed(file->path);
        if (file->moved_to_failed)
            return rename(file->path, failed) ? errno : 0;
        /* Whether this run is worth that one's place is known only at its end. */
        if (rename(old, older))
            return errno;
        file->moved_to_older = true;
    }
    return rename(file->path, old) ? errno : 0;
}

/* Gives EEXIST if another run has taken the name since the file was opened, or is still writing under it. */
static int take_own_name(struct output_file *file, enum output_manner manner)
{
    struct stat now;
    if (lstat(file->path, &now))
        return rename_to_free_name(file->temporary_path, file->path);
    /* The lock also keeps two runs that find the same file from both moving it. */
    SCOPED_FD int fd = S_ISREG(now.st_mode) ? open(file->path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;
    if ((fd >= 0 && !try_lock(fd)) || lstat(file->path, &now) || !output_file_same_version(&now, &file->version))
        return EEXIST;
    if (manner == OUTPUT_KEEP_OLD || (file->failed && holds_good_result(file->path)))
        return move_to_old(file) ?: rename_to_free_name(file->temporary_path, file->path);
    return rename(file->temporary_path, file->path) ? errno : 0;
}

/* The number goes before the suffix, which tells the format: ghcprof.2.data. */
static int take_numbered_name(struct output_file *file)
{
    const char *suffix = strchrnul(basename(file->path) + 1, '.');
    int errnum = EEXIST;
    for (unsigned number = MAX(file->number, 2U); errnum == EEXIST && number < MAX_NUMBER; number++) {
        SCOPED_FREE char *path = xasprintf("%.*s.%u%s", (int)(suffix - file->path), file->path, number, suffix);
        errnum = rename_to_free_name(file->temporary_path, path);
        if (!errnum) {
            free(file->path);
            file->path = TAKE_POINTER(path);
            file->number = number;
        }
    }
    return errnum;
}

int output_name_take(struct output_file *file, enum output_manner manner)
{
    if (manner == OUTPUT_REPLACE)
        return rename(file->temporary_path, file->path) ? errno : 0;
    int errnum = file->number ? EEXIST : take_own_name(file, manner);
    return errnum == EEXIST ? take_numbered_name(file) : errnum;
}

void output_name_settle(const struct output_file *file)
{
    SCOPED_FREE char *older = xasprintf("%s.older", file->path);
    if (file->moved_to_older && !file->failed && !file->number)
        unlink(older);
}
