#include "userspace/process/target.h"

#include "base/map.h"
#include "userspace/system/cgroups.h"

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

bool target_spans_cpus(const struct target *target)
{
    return target->everything || target->cgroup;
}

void target_list_processes(const struct target *target, pid_list *pids)
{
    VEC_FOR_EACH (pid, &target->pids)
        VEC_PUSH(pids, *pid);
    if (target->everything)
        proc_list_processes(pids);
    else if (target->cgroup)
        cgroups_list_members(target->cgroup, pids);
    else if (pids->count)
        target_add_descendants(pids);
}
