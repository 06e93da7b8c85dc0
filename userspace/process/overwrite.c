#include "userspace/process/overwrite.h"

#include "base/strings.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum {
    HEAD_BYTES = 4096,
    RECENT_SECONDS = 24 * 3600
};

static uint64_t ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static uint64_t hash_head(int fd)
{
    uint8_t head[HEAD_BYTES];
    ssize_t got = pread(fd, head, sizeof(head), 0);
    return strings_hash(head, (size_t)MAX(got, 0));
}

bool overwrite_take_stamp(int fd, struct file_stamp *stamp)
{
    /* The hash comes first, so that a write between the two shows in the times. */
    uint64_t head_hash = hash_head(fd);
    struct stat status;
    if (fstat(fd, &status))
        return false;
    *stamp = (struct file_stamp){(uint64_t)status.st_size, ns_of(status.st_mtim), ns_of(status.st_ctim), head_hash};
    return true;
}

bool overwrite_happened(int fd, const struct file_stamp *stamp)
{
    struct stat status;
    /* NFS fails this for a file that another machine deleted. Reads of it then fail too, and so mislead nobody. */
    if (fstat(fd, &status))
        return false;
    if ((uint64_t)status.st_size != stamp->bytes || ns_of(status.st_mtim) != stamp->modified_ns)
        return true;
    /* A new ctime alone is most often a deletion or a rename, but `cp -p` can put the old mtime back. */
    return ns_of(status.st_ctim) != stamp->changed_ns && hash_head(fd) != stamp->head_hash;
}

/* A time in the future comes from another machine's clock, and says nothing. */
static bool is_within(uint64_t time_ns, uint64_t age_ns)
{
    uint64_t now_ns = realtime_ns();
    return time_ns <= now_ns && now_ns - time_ns < age_ns;
}

bool overwrite_came_before_stamp(const struct file_stamp *stamp, uint64_t mapped_ns, int pid)
{
    uint64_t age_ns = monotonic_ns() - mapped_ns;
    /* Without a new mtime it is `cp -p` or something harmless like chmod. Only the latter leaves a process running. */
    return is_within(stamp->changed_ns, age_ns) && (is_within(stamp->modified_ns, age_ns) || !proc_is_running(pid));
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

bool overwrite_is_likely(const char *path, const struct file_stamp *stamp)
{
    /* Package managers replace a file by renaming, which leaves the open one alone. */
    bool packaged = (starts_with(path, "/usr/") && !starts_with(path, "/usr/local/")) || starts_with(path, "/lib") ||
                    starts_with(path, "/nix/store/");
    return !packaged && is_within(stamp->changed_ns, RECENT_SECONDS * NS_PER_SECOND);
}

int overwrite_make_copy(int fd, const struct file_stamp *stamp)
{
    /* The limit on the size of files holds in memory too, and passing it would end ghcprof with SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || stamp->bytes > limit.rlim_cur)
        return -1;
    SCOPED_FD int copy = memfd_create("copy of a mapped file", MFD_CLOEXEC);
    off_t done = 0;
    while (copy >= 0 && (uint64_t)done < stamp->bytes && sendfile(copy, fd, &done, stamp->bytes - (uint64_t)done) > 0)
        continue;
    return (uint64_t)done == stamp->bytes && !overwrite_happened(fd, stamp) ? take_fd(&copy) : -1;
}
