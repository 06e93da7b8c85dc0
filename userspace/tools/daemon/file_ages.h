/*
 * How long ago each recording was last written. It goes by the time since boot, which nobody can set, so a jump of the
 * wall clock ages nothing. Time for which the machine was off cannot be told from a jump, and is not counted.
 */
#pragma once

#include "base/map.h"

/* Zeroed is empty. */
struct file_ages {
    struct map written_ns; /* by the file's number; since this boot, and wrapped below 0 for a file from before it */
};

/* False if no daemon has saved any in this folder. */
bool file_ages_load(struct file_ages *ages, int folder_fd);
/* If this fails, as on a full disk, the next daemon takes the files that are missing for new, and keeps them longer. */
void file_ages_save(const struct file_ages *ages, int folder_fd);
void file_ages_deinit(struct file_ages *ages);

/* 0 for a file that is not known. */
uint64_t file_ages_get_ns(const struct file_ages *ages, uint64_t number);
void file_ages_set(struct file_ages *ages, uint64_t number, uint64_t age_ns);
