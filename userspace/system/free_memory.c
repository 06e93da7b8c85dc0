#include "userspace/system/free_memory.h"

#include "userspace/system/proc.h"

#include <fcntl.h>

enum {
    MAX_TEXT_BYTES = 64 << 10
};

/* The number after `key` in a file. */
static uint64_t number_after(const char *folder, const char *name, const char *key, uint64_t fallback)
{
    SCOPED_FREE char *path = xasprintf("%s/%s", folder, name);
    SCOPED_BUFFER struct buffer text = {0};
    const char *found =
        proc_read_path(path, MAX_TEXT_BYTES, &text) && text.length ? strstr((const char *)text.bytes, key) : NULL;
    if (!found)
        return fallback;
    char *end;
    uint64_t number = strtoull(found + strlen(key), &end, 10);
    return end == found + strlen(key) ? fallback : number;
}

/* Cached files count as used, but the kernel gives them up first. */
static uint64_t spare_in_cgroup(const char *folder)
{
    uint64_t limit =
        number_after(folder, "memory.max", "", number_after(folder, "memory.limit_in_bytes", "", UINT64_MAX));
    uint64_t used = number_after(folder, "memory.current", "", number_after(folder, "memory.usage_in_bytes", "", 0));
    used -= MIN(used, number_after(folder, "memory.stat", "\ninactive_file ", 0));
    return limit - MIN(used, limit);
}

uint64_t free_memory_bytes(void)
{
    static const struct {
        const char *line, *mount;
    } hierarchies[] = {{"0::/", "/sys/fs/cgroup"}, {":memory:/", "/sys/fs/cgroup/memory"}};
    uint64_t least = number_after("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10;
    SCOPED_BUFFER struct buffer text = {0};
    if (!proc_read_path("/proc/self/cgroup", MAX_TEXT_BYTES, &text) || !text.length)
        return least;
    for (size_t i = 0; i < ARRAY_LENGTH(hierarchies); i++) {
        const char *path = strstr((const char *)text.bytes, hierarchies[i].line);
        if (!path)
            continue;
        path += strlen(hierarchies[i].line);
        SCOPED_FREE char *folder = xasprintf("%s/%.*s", hierarchies[i].mount, (int)strcspn(path, "\n"), path);
        for (; strlen(folder) >= strlen(hierarchies[i].mount); *strrchr(folder, '/') = 0) {
            uint64_t spare = spare_in_cgroup(folder);
            least = MIN(least, spare);
        }
    }
    return least;
}

void free_memory_volunteer(void)
{
    SCOPED_FD int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "1000");
}
