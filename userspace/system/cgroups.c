#include "userspace/system/cgroups.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
    MAX_MOUNTINFO_BYTES = 64 << 20,
    MAX_MEMBERSHIPS_BYTES = 16384,
    MAX_MEMBER_LIST_BYTES = 4 << 20,
    MAX_DEPTH = 32
};

/* In the order in which a path is looked for. perf uses the unified hierarchy only if no other has its controller. */
enum hierarchy {
    HIERARCHY_PERF_EVENT,
    HIERARCHY_UNIFIED,
    HIERARCHY_OTHER
};

struct cgroup_mount {
    const char *folder;
    const char *path; /* of the cgroup at its top; a container often sees only its own part */
    enum hierarchy hierarchy;
};

typedef VEC(struct cgroup_mount) cgroup_mount_list;

static bool list_has(const char *list, const char *word)
{
    SCOPED_FREE char *padded = xasprintf(",%s,", list);
    SCOPED_FREE char *wanted = xasprintf(",%s,", word);
    return strstr(padded, wanted);
}

/* The kernel writes a space in a path as \040. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ = (char)(escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escape ? 3 : 0;
    }
    *to = 0;
    return text;
}

static int compare_mounts(const void *a, const void *b)
{
    return COMPARE(((const struct cgroup_mount *)a)->hierarchy, ((const struct cgroup_mount *)b)->hierarchy);
}

/* A line is "ID PARENT DEVICE PATH FOLDER ... - TYPE SOURCE OPTIONS". The mounts point into `mountinfo`. */
static void parse_mounts(char *mountinfo, cgroup_mount_list *mounts)
{
    for (char *line; (line = strsep(&mountinfo, "\n"));) {
        char *tail = strstr(line, " - cgroup"), *fields[5];
        if (!tail)
            continue;
        *tail = 0;
        const char *type = tail + strlen(" - "), *options = strrchr(type, ' ');
        for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
            fields[i] = strsep(&line, " ");
        if (!fields[4] || !options)
            continue;
        enum hierarchy hierarchy = type[strlen("cgroup")] == '2'         ? HIERARCHY_UNIFIED
                                   : list_has(options + 1, "perf_event") ? HIERARCHY_PERF_EVENT
                                                                         : HIERARCHY_OTHER;
        VEC_PUSH(mounts, (struct cgroup_mount){unescape(fields[4]), unescape(fields[3]), hierarchy});
    }
    VEC_SORT(mounts, compare_mounts);
}

static char *read_mountinfo(void)
{
    struct buffer text = {0};
    proc_read_path("/proc/self/mountinfo", MAX_MOUNTINFO_BYTES, &text);
    return (char *)text.bytes;
}

/* What follows `top` in `path`, or NULL if it is not in or below it. */
static const char *below(const char *path, const char *top)
{
    size_t length = strcmp(top, "/") ? strlen(top) : 0;
    return !strncmp(path, top, length) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

static char *joined_path(const char *top, const char *rest)
{
    char *path = xasprintf("/%s/%s", top, rest), *to = path + 1;
    for (const char *from = to; *from; from++)
        if (*from != '/' || to[-1] != '/')
            *to++ = *from;
    to -= to > path + 1 && to[-1] == '/';
    *to = 0;
    return path;
}

char *cgroups_path_in_mounts(const char *name, const char *mountinfo)
{
    SCOPED_FREE char *text = xstrdup(mountinfo);
    SCOPED_VEC cgroup_mount_list mounts = {0};
    parse_mounts(text, &mounts);
    const struct cgroup_mount *innermost = NULL;
    VEC_FOR_EACH (mount, &mounts)
        if (below(name, mount->folder) && (!innermost || strlen(mount->folder) > strlen(innermost->folder)))
            innermost = mount;
    if (innermost)
        return joined_path(innermost->path, below(name, innermost->folder));
    /* Version 1 has its mounts in the folder where version 2 has its one, and one setting must serve both machines. */
    VEC_FOR_EACH (mount, &mounts) {
        SCOPED_FREE char *parent = xstrndup(mount->folder, (size_t)(basename(mount->folder) - mount->folder));
        if (strlen(parent) > 1 && !strncmp(name, parent, strlen(parent)))
            return joined_path("", name + strlen(parent));
    }
    return joined_path("", name);
}

char *cgroups_path_of(const char *name)
{
    SCOPED_FREE char *mountinfo = read_mountinfo();
    /* Such as "cpu", which is a link to the mount "cpu,cpuacct". */
    SCOPED_FREE char *resolved = *name == '/' ? realpath(name, NULL) : NULL;
    struct statfs file_system;
    bool in_version_1 = resolved && !statfs(resolved, &file_system) && file_system.f_type == CGROUP_SUPER_MAGIC;
    return cgroups_path_in_mounts(in_version_1 ? resolved : name, mountinfo);
}

static int open_folder(const char *folder)
{
    SCOPED_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statfs file_system;
    bool is_cgroup = fd >= 0 && !fstatfs(fd, &file_system) &&
                     (file_system.f_type == CGROUP2_SUPER_MAGIC || file_system.f_type == CGROUP_SUPER_MAGIC);
    return is_cgroup ? take_fd(&fd) : -1;
}

struct error *cgroups_open(const char *name, int *fd)
{
    SCOPED_FREE char *mountinfo = read_mountinfo();
    SCOPED_FREE char *path = cgroups_path_in_mounts(name, mountinfo);
    SCOPED_VEC cgroup_mount_list mounts = {0};
    parse_mounts(mountinfo, &mounts);
    *fd = open_folder(name);
    for (size_t i = 0; *fd < 0 && i < mounts.count; i++) {
        const char *rest = below(path, mounts.items[i].path);
        SCOPED_FREE char *folder = rest ? joined_path(mounts.items[i].folder, rest) : NULL;
        *fd = folder ? open_folder(folder) : -1;
    }
    if (*fd >= 0)
        return NULL;
    if (!mounts.count)
        return error_create(ERROR_FAILURE, "no cgroup '%s', as no cgroups are mounted; mount them, or use -p", name);
    return error_create(ERROR_FAILURE, "no cgroup '%s'; give a directory under %s, or the path in /proc/PID/cgroup",
                        name, mounts.items[0].folder);
}

static void list_members(int directory_fd, int depth, pid_list *pids)
{
    SCOPED_FREE char *path = xasprintf("/proc/self/fd/%d/cgroup.procs", directory_fd);
    SCOPED_BUFFER struct buffer text = {0};
    char *next = proc_read_path(path, MAX_MEMBER_LIST_BYTES, &text) ? (char *)text.bytes : NULL;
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

void cgroups_list_members(const char *name, pid_list *pids)
{
    SCOPED_FD int fd = -1;
    SCOPED_ERROR struct error *error = cgroups_open(name, &fd);
    if (!error)
        list_members(fd, 0, pids);
}

char *cgroups_resolve(const char *name)
{
    SCOPED_FD int fd = -1;
    SCOPED_ERROR struct error *error = cgroups_open(name, &fd);
    SCOPED_FREE char *link = xasprintf("/proc/self/fd/%d", fd);
    SCOPED_FREE char *folder = error ? NULL : realpath(link, NULL);
    return folder ? cgroups_path_of(folder) : NULL;
}

/* Splits off the next line of /proc/PID/cgroup, which is "NUMBER:CONTROLLERS:PATH". False at the end. */
static bool next_membership(char **rest, const char **controllers, const char **path)
{
    char *line = strsep(rest, "\n");
    strsep(&line, ":");
    *controllers = strsep(&line, ":");
    *path = line;
    return line;
}

bool cgroups_hold(const char *path, pid_t pid)
{
    SCOPED_BUFFER struct buffer text = {0};
    proc_read(proc_live_thread(pid), "cgroup", MAX_MEMBERSHIPS_BYTES, &text);
    char *rest = (char *)text.bytes;
    /* The unified hierarchy is listed last. */
    for (const char *controllers, *own; next_membership(&rest, &controllers, &own);)
        if (!*controllers || list_has(controllers, "perf_event"))
            return below(own, path);
    return false;
}

/* Lower is better. The root cgroup names nothing, so any other comes before it. */
static size_t rank(const char *controllers, const char *path)
{
    /* The unified hierarchy lists no controller. systemd puts each service in its own, and often in no other. */
    static const char *const preferred[] = {"", "name=systemd", "perf_event", "cpu"};
    size_t place = 0;
    while (place < ARRAY_LENGTH(preferred) && !list_has(controllers, preferred[place]))
        place++;
    return strcmp(path, "/") ? place : ARRAY_LENGTH(preferred) + 1;
}

char *cgroups_choose_path(const char *memberships)
{
    SCOPED_FREE char *text = xstrdup(memberships);
    const char *best = "";
    size_t best_rank = SIZE_MAX;
    char *rest = text;
    for (const char *controllers, *path; next_membership(&rest, &controllers, &path);) {
        if (rank(controllers, path) < best_rank) {
            best_rank = rank(controllers, path);
            best = path;
        }
    }
    return text_clean(xstrdup(best));
}

char *cgroups_of_process(pid_t pid)
{
    SCOPED_BUFFER struct buffer text = {0};
    proc_read(pid, "cgroup", MAX_MEMBERSHIPS_BYTES, &text);
    return cgroups_choose_path((const char *)text.bytes);
}
