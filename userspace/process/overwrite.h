/*
 * Files that are overwritten in place, as cp does. An open descriptor then gives another program's bytes, and samples
 * are named up to a second after they were taken. So every read must be followed by a check, or come from a copy.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What tells one state of a file from the next. */
struct file_stamp {
    uint64_t bytes;
    uint64_t modified_ns, changed_ns; /* mtime and ctime */
    uint64_t head_hash;               /* of the first page, which has the ELF headers and any build id */
};

bool overwrite_take_stamp(int fd, struct file_stamp *stamp);
/* Whether the file may have other contents by now. One that was only touched looks the same. */
bool overwrite_happened(int fd, const struct file_stamp *stamp);
/* Whether the stamp may be of other contents than a process mapped at `mapped_ns`, a monotonic time. */
bool overwrite_came_before_stamp(const struct file_stamp *stamp, uint64_t mapped_ns, int pid);

/* Whether somebody seems to be working on the file, so that a copy is worth its memory. */
bool overwrite_is_likely(const char *path, const struct file_stamp *stamp);
/* A copy in memory of the stamped contents, or -1. */
int overwrite_make_copy(int fd, const struct file_stamp *stamp);
