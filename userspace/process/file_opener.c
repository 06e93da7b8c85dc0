#include "userspace/process/file_opener.h"

#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

enum {
    MAX_ROOTS = 16,
    ROOT_SECONDS = 10
};

void file_opener_deinit(struct file_opener *opener)
{
    VEC_FOR_EACH (root, &opener->roots)
        close(root->fd);
    VEC_DEINIT(&opener->roots);
}

void file_opener_forget_old_roots(struct file_opener *opener, uint64_t now_ns)
{
    size_t kept = 0;
    VEC_FOR_EACH (root, &opener->roots) {
        if (now_ns < root->seen_ns + ROOT_SECONDS * NS_PER_SECOND)
            opener->roots.items[kept++] = *root;
        else
            close(root->fd);
    }
    opener->roots.count = kept;
}

char *file_opener_plain_path(const char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path), suffix_length = sizeof(suffix) - 1;
    bool deleted = length > suffix_length && !strcmp(path + length - suffix_length, suffix);
    return xstrndup(path, deleted ? length - suffix_length : length);
}

/* On these file systems stat gives another device number than the mapping does. */
static bool device_is_synthetic(int fd)
{
    struct statfs file_system;
    return !fstatfs(fd, &file_system) &&
           (file_system.f_type == OVERLAYFS_SUPER_MAGIC || (uint32_t)file_system.f_type == BTRFS_SUPER_MAGIC);
}

/* Closes `path_fd`, an O_PATH descriptor or -1. */
static int open_if_same(int path_fd, const struct mapping_report *report)
{
    SCOPED_FD int held = path_fd;
    struct stat status;
    if (held < 0 || fstat(held, &status) || !S_ISREG(status.st_mode) || status.st_ino != report->inode ||
        (status.st_dev != report->device && !device_is_synthetic(held)))
        return -1;
    SCOPED_FREE char *again = xasprintf("/proc/self/fd/%d", held);
    return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static int open_in_root(int root_fd, const struct mapping_report *report)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return open_if_same((int)syscall(SYS_openat2, root_fd, report->path, &how, sizeof(how)), report);
}

/* The process's root if it differs from ours, else -1. */
static int open_root(struct file_opener *opener, pid_t pid)
{
    SCOPED_FREE char *path = xasprintf("/proc/%d/root", pid);
    SCOPED_FD int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat theirs, ours;
    if (fd < 0 || fstat(fd, &theirs) || stat("/", &ours) ||
        (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino))
        return -1;
    struct recent_root fresh = {fcntl(fd, F_DUPFD_CLOEXEC, 0), theirs.st_dev, theirs.st_ino, monotonic_ns()};
    struct recent_root *slot = opener->roots.count == MAX_ROOTS ? opener->roots.items : NULL;
    VEC_FOR_EACH (root, &opener->roots)
        if (root->device == fresh.device && root->inode == fresh.inode)
            slot = root;
    if (slot) {
        close(slot->fd);
        *slot = fresh;
    } else {
        VEC_PUSH(&opener->roots, fresh);
    }
    return take_fd(&fd);
}

int file_opener_open(struct file_opener *opener, const struct mapping_report *report, int *root_fd)
{
    pid_t thread = proc_live_thread(report->pid);
    SCOPED_FREE char *link = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread, report->start, report->end);
    int fd = open_if_same(open(link, O_PATH | O_CLOEXEC), report);
    *root_fd = open_root(opener, thread);
    if (fd < 0 && *root_fd >= 0)
        fd = open_in_root(*root_fd, report);
    if (fd < 0) {
        /* Without CAP_CHECKPOINT_RESTORE, this still reaches a deleted executable. */
        SCOPED_FREE char *executable = xasprintf("/proc/%d/exe", thread);
        fd = open_if_same(open(executable, O_PATH | O_CLOEXEC), report);
    }
    if (fd < 0)
        fd = open_if_same(open(report->path, O_PATH | O_CLOEXEC), report);
    for (size_t i = 0; fd < 0 && *root_fd < 0 && i < opener->roots.count; i++) {
        fd = open_in_root(opener->roots.items[i].fd, report);
        if (fd >= 0)
            *root_fd = fcntl(opener->roots.items[i].fd, F_DUPFD_CLOEXEC, 0);
    }
    return fd;
}

int file_opener_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return -1;
    size_t bytes = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    SCOPED_FD int fd = memfd_create("vdso", MFD_CLOEXEC);
    return fd >= 0 && write(fd, header, bytes) == (ssize_t)bytes ? take_fd(&fd) : -1;
}
