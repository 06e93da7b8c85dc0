/* Opening a file whose name an untrusted binary or recording supplied. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum open_scope {
    OPEN_ANYWHERE,
    OPEN_BENEATH, /* neither ".." nor a link may leave the directory */
    OPEN_IN_ROOT, /* the directory is another process's root */
};

/*
 * Opens for reading a regular file of an ordinary file system. Devices, pipes and the files of /proc and /sys are
 * never opened, as that alone can block or act. Gives -1 with errno: EINVAL for a file of the wrong kind.
 */
int source_open_regular(const char *directory, enum open_scope scope, const char *path);
/* The path of an open file, with every link resolved, or NULL. The caller frees it. */
char *source_real_path(int fd);
/* Whether user `uid` could open this file, by its mode and those of its directories. Groups do not count. */
bool source_readable_by(int fd, uint32_t uid);
