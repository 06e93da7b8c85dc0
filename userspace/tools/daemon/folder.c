#include "userspace/tools/daemon/folder.h"

#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
    MAX_FILE_BYTES = 64 << 20
};

bool folder_append(int file_fd, uint64_t *size, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = pwrite(file_fd, (const uint8_t *)bytes + done, length - done, (off_t)(*size + done));
        if (written <= 0) {
            int cause = errno;
            if (done && !ftruncate(file_fd, (off_t)*size))
                errno = cause;
            return false;
        }
        done += (size_t)written;
    }
    *size += length;
    return true;
}

bool folder_write_file(int folder_fd, const char *name, const void *bytes, size_t length)
{
    static const char temporary[] = "being-written";
    unlinkat(folder_fd, temporary, 0);
    SCOPED_FD int fd = openat(folder_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && folder_append(fd, &(uint64_t){0}, bytes, length) &&
           !renameat(folder_fd, temporary, folder_fd, name);
}

bool folder_read_file(int folder_fd, const char *name, struct buffer *contents)
{
    SCOPED_FD int fd = openat(folder_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return false;
    size_t length = MIN((size_t)status.st_size, (size_t)MAX_FILE_BYTES);
    if (read(fd, buffer_reserve(contents, length + 1), length) != status.st_size)
        return false;
    contents->bytes[contents->length = length] = 0;
    return true;
}

void folder_list(int folder_fd, void (*visit)(void *context, const char *name), void *context)
{
    int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        visit(context, entry->d_name);
    if (directory)
        closedir(directory);
}
