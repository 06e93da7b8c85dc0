#include "userspace/process/target.h"

#include "base/map.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

struct parentage {
    pid_t pid, parent_pid;
};

void target_add_descendants(pid_list *pids)
{
    SCOPED_VEC pid_list all = {0};
    SCOPED_VEC VEC(struct parentage) family = {0};
    proc_list_processes(&all);
    VEC_FOR_EACH (pid, &all) {
        struct proc_status status;
        if (*pid != getpid() && proc_read_status(*pid, &status))
            VEC_PUSH(&family, (struct parentage){*pid, status.parent_pid});
    }
    SCOPED_MAP struct map chosen = {0};
    VEC_FOR_EACH (pid, pids)
        map_upsert(&chosen, (uint64_t)*pid, NULL);
    for (size_t known = 0; known != pids->count;) {
        known = pids->count;
        VEC_FOR_EACH (member, &family) {
            bool added = false;
            if (map_find(&chosen, (uint64_t)member->parent_pid))
                map_upsert(&chosen, (uint64_t)member->pid, &added);
            if (added)
                VEC_PUSH(pids, member->pid);
        }
    }
}

struct error *target_open_cgroup(const char *cgroup, int *result)
{
    static const char *const mounts[] = {".", "/sys/fs/cgroup", "/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified"};
    for (size_t i = 0; i < ARRAY_LENGTH(mounts); i++) {
        SCOPED_FREE char *path = !i && *cgroup == '/' ? xstrdup(cgroup) : xasprintf("%s/%s", mounts[i], cgroup);
        SCOPED_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        struct statfs file_system;
        if (fd >= 0 && !fstatfs(fd, &file_system) &&
            (file_system.f_type == CGROUP2_SUPER_MAGIC || file_system.f_type == CGROUP_SUPER_MAGIC)) {
            *result = take_fd(&fd);
            return NULL;
        }
    }
    return error_create(ERROR_FAILURE,
                        "no cgroup '%s'; give a directory under /sys/fs/cgroup, or the path in /proc/PID/cgroup",
                        cgroup);
}

static void list_members(int directory_fd, int depth, pid_list *pids)
{
    enum {
        MAX_DEPTH = 32,
        MAX_LIST_BYTES = 4 << 20
    };
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d/cgroup.procs", directory_fd);
    SCOPED_BUFFER struct buffer text = {0};
    char *next = proc_read_path(path, MAX_LIST_BYTES, &text) ? (char *)text.bytes : NULL;
    for (long pid; next && (pid = strtol(next, &next, 10), *next);)
        if (*next++ == '\n' && pid > 0)
            VEC_PUSH(pids, (pid_t)pid);
    *strrchr(path, '/') = 0;
    DIR *directory = depth < MAX_DEPTH ? opendir(path) : NULL;
    for (const struct dirent *entry; directory && (entry = readdir(directory));) {
        SCOPED_FD int fd = entry->d_type == DT_DIR && *entry->d_name != '.'
                               ? openat(directory_fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                               : -1;
        if (fd >= 0)
            list_members(fd, depth + 1, pids);
    }
    if (directory)
        closedir(directory);
}

void target_list_cgroup(const char *cgroup, pid_list *pids)
{
    SCOPED_FD int fd = -1;
    SCOPED_ERROR struct error *error = target_open_cgroup(cgroup, &fd);
    if (!error)
        list_members(fd, 0, pids);
}
