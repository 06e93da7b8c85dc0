#include "userspace/sources/alloc/watchpoint.h"

#include "base/memory.h"
#include "base/scope.h"
#include "userspace/recorder/stop_watcher.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>

static struct perf_event_attr attributes_for(uint64_t address)
{
    return (struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                    .size = sizeof(struct perf_event_attr),
                                    .bp_type = HW_BREAKPOINT_W,
                                    .bp_addr = address,
                                    .bp_len = HW_BREAKPOINT_LEN_8,
                                    .sample_period = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .remove_on_exec = 1};
}

uint64_t watchpoint_trap_ns(void)
{
    enum {
        ROUNDS = 8,
        WRITES = 8,
        LEAST_NS = 2000 /* the other costs are reckoned from this one, and do not shrink as far */
    };
    volatile uint64_t word = 0;
    uint64_t hits = 0, least_ns = UINT64_MAX;
    struct perf_event_attr attributes = attributes_for((uintptr_t)&word);
    SCOPED_FD int fd = privileges_open_perf_event(&attributes, 0, -1, 0);
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start_ns = monotonic_ns();
        for (int i = 0; i < WRITES; i++)
            word = 1;
        uint64_t each_ns = (monotonic_ns() - start_ns) / WRITES;
        least_ns = MIN(least_ns, each_ns);
    }
    return fd >= 0 && read(fd, &hits, sizeof(hits)) == sizeof(hits) && hits ? MAX(least_ns, (uint64_t)LEAST_NS) : 0;
}

static bool signal_thread(int fd, pid_t tid)
{
    return !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) &&
           !fcntl(fd, F_SETSIG, STOP_WATCHER_SIGNAL) && !fcntl(fd, F_SETFL, O_ASYNC);
}

bool watchpoint_aim(struct watchpoint *watchpoint, pid_t tid, int program_fd, uint64_t address)
{
    struct perf_event_attr attributes = attributes_for(address);
    if (!watchpoint->open) {
        SCOPED_FD int fd = privileges_open_perf_event(&attributes, tid, -1, 0);
        if (fd < 0 || (program_fd < 0 ? !signal_thread(fd, tid) : ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd)))
            return false;
        watchpoint->fd = take_fd(&fd);
        watchpoint->open = true;
    } else if (watchpoint->address != address && ioctl(watchpoint->fd, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes)) {
        watchpoint_deinit(watchpoint);
        return false;
    }
    watchpoint->address = address;
    return true;
}

bool watchpoint_break_at(struct watchpoint *watchpoint, pid_t tid, int program_fd, uint64_t address, int most_hits)
{
    struct perf_event_attr attributes = attributes_for(address);
    attributes.bp_type = HW_BREAKPOINT_X;
    attributes.disabled = 1;
    SCOPED_FD int fd = privileges_open_perf_event(&attributes, tid, -1, 0);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) || ioctl(fd, PERF_EVENT_IOC_REFRESH, most_hits))
        return false;
    *watchpoint = (struct watchpoint){true, take_fd(&fd), address};
    return true;
}

void watchpoint_switch_off(struct watchpoint *watchpoint)
{
    if (watchpoint->address)
        ioctl(watchpoint->fd, PERF_EVENT_IOC_DISABLE, 0);
    watchpoint->address = 0;
}

void watchpoint_deinit(struct watchpoint *watchpoint)
{
    if (watchpoint->open)
        close(watchpoint->fd);
    *watchpoint = (struct watchpoint){0};
}
