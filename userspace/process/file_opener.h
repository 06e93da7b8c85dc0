/*
 * Opening the file behind another process's mapping. The process chooses the path, so whatever it leads to must be a
 * regular file with the mapping's inode before it is opened for reading.
 */
#pragma once

#include "userspace/process/files.h"

struct recent_root {
    int fd;
    dev_t device;
    uint64_t inode, seen_ns;
};

/* The root directories of recent processes, for a process that ends before its files are opened. Zeroed is ready. */
struct file_opener {
    VEC(struct recent_root) roots;
};

void file_opener_deinit(struct file_opener *opener);
void file_opener_forget_old_roots(struct file_opener *opener, uint64_t now_ns);

/* A readable descriptor, or -1. `root_fd` gets the process's root directory unless that is ours. */
int file_opener_open(struct file_opener *opener, const struct mapping_report *report, int *root_fd);
/* A copy of the vDSO, which is the same in every 64-bit process, or -1. */
int file_opener_open_vdso(void);
/* The path without the kernel's " (deleted)". The caller frees it. */
char *file_opener_plain_path(const char *path);
