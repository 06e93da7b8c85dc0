#include "userspace/source/open.h"

#include "base/memory.h"
#include "base/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

static bool is_ordinary_file(int fd)
{
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode) || fstatfs(fd, &system))
        return false;
    return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC && system.f_type != DEBUGFS_MAGIC &&
           system.f_type != TRACEFS_MAGIC;
}

static int locate(const char *directory, enum open_scope scope, const char *path)
{
    SCOPED_FD int start = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (start < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    how.resolve |= scope == OPEN_BENEATH ? RESOLVE_BENEATH : scope == OPEN_IN_ROOT ? RESOLVE_IN_ROOT : 0;
    int fd = (int)syscall(SYS_openat2, start, path, &how, sizeof(how));
    if (fd < 0 && errno == ENOSYS && scope == OPEN_ANYWHERE)
        return openat(start, path, O_PATH | O_CLOEXEC);
    return fd;
}

int source_open_regular(const char *directory, enum open_scope scope, const char *path)
{
    SCOPED_FD int located = locate(directory, scope, path);
    if (located < 0)
        return -1;
    if (!is_ordinary_file(located)) {
        errno = EINVAL;
        return -1;
    }
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", located);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

char *source_real_path(int fd)
{
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    char path[PATH_MAX];
    ssize_t length = readlink(link, path, sizeof(path));
    return length > 0 && length < (ssize_t)sizeof(path) && path[0] == '/' ? xstrndup(path, (size_t)length) : NULL;
}

bool source_readable_by(int fd, uint32_t uid)
{
    SCOPED_FREE char *path = source_real_path(fd);
    struct stat wanted, status;
    if (!path || fstat(fd, &wanted))
        return false;
    /* Walks by descriptor and must end at the same file, so that a rename meanwhile cannot hide a private directory. */
    SCOPED_FD int step = open("/", O_PATH | O_CLOEXEC);
    char *rest = path + 1;
    for (char *part; (part = strsep(&rest, "/"));) {
        SCOPED_FD int parent = take_fd(&step);
        step = openat(parent, part, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (step < 0 || fstat(step, &status) ||
            (status.st_uid != uid && !(status.st_mode & (rest ? S_IXOTH : S_IROTH))))
            return false;
        if (!rest)
            return status.st_dev == wanted.st_dev && status.st_ino == wanted.st_ino;
    }
    return false;
}
