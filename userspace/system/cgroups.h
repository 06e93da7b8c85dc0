/*
 * Control groups, of version 1 or 2, wherever the mount table says that they are. A cgroup's "path" is what
 * /proc/PID/cgroup gives, and its "folder" is where that lies in a mount. Users may name it by either.
 */
#pragma once

#include "userspace/system/proc.h"

/* The path of a cgroup that a user named, with one slash in front and none behind. It need not exist. Free it. */
char *cgroups_path_of(const char *name);
/* Opens a cgroup's folder. A path is looked for first in the hierarchy that perf events use. */
MUST_CHECK struct error *cgroups_open(const char *name, int *fd);
/* Appends the processes of a cgroup and of those below it. */
void cgroups_list_members(const char *name, pid_list *pids);
/* The path of the cgroup that cgroups_open finds, or NULL. Free it. */
char *cgroups_resolve(const char *name);
/* Whether a process is now in or below a cgroup, given by its path, of the hierarchy that perf events use. */
bool cgroups_hold(const char *path, pid_t pid);
/*
 * The cleaned path of a process's cgroup, or "". Under version 1 a process has one in each hierarchy, and this is the
 * one most likely to name its service or container. Free it.
 */
char *cgroups_of_process(pid_t pid);

/* The same answers from the text of /proc/self/mountinfo and of /proc/PID/cgroup. */
char *cgroups_path_in_mounts(const char *name, const char *mountinfo);
char *cgroups_choose_path(const char *memberships);
