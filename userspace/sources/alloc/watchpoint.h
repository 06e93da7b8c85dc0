/* A hardware watchpoint on one word, for one thread, that runs a BPF program or stops the thread after each write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Zero it to start. */
struct watchpoint {
    bool open;
    int fd;
    uint64_t address; /* 0 while it is off */
};

/* What one trap takes on this machine, or 0 if none fires: some hypervisors accept watchpoints and ignore them. */
uint64_t watchpoint_trap_ns(void);
/*
 * Opens it if need be. With a `program_fd` of -1 it sends the thread STOP_WATCHER_SIGNAL. False if the thread has gone,
 * or a debugger holds its registers.
 */
bool watchpoint_aim(struct watchpoint *watchpoint, pid_t tid, int program_fd, uint64_t runtime_address);
/* Opens it on an instruction. The kernel switches it off once the program has returned 1 `most_hits` times. */
bool watchpoint_break_at(struct watchpoint *watchpoint, pid_t tid, int program_fd, uint64_t runtime_address,
                         int most_hits);
void watchpoint_switch_off(struct watchpoint *watchpoint);
void watchpoint_deinit(struct watchpoint *watchpoint);
