/*
 * The daemon's folder: one recording for each segment, named by a number that only rises, so that their order does not
 * depend on the clock. Only the newest grows, and only by whole chunks, unless the daemon is killed.
 */
#pragma once

#include "base/vec.h"
#include "userspace/tools/daemon/file_ages.h"

enum {
    STORE_FILE_MODE = 0640
};

struct stored_file {
    uint64_t number;
    char name[48];
};

typedef VEC(struct stored_file) stored_files;

struct store {
    int directory_fd, lock_fd, file_fd;
    const char *directory;
    uint64_t keep_ns, max_bytes;
    const struct warnings *log;
    uint64_t number;                /* of the newest file */
    uint64_t file_bytes, latest_ns; /* of the open file: its size, and the latest wall-clock time of a write */
    uint64_t other_bytes;
    struct file_ages ages;
};

/*
 * Creates the folder if need be, and locks it. Each deletion is told to `log`. Call store_close afterwards even if it
 * fails.
 */
MUST_CHECK struct error *store_open(struct store *store, const char *directory, uint64_t keep_ns, uint64_t max_bytes,
                                    const struct warnings *log);
void store_close(struct store *store);

/* As a recording_sink. After an error the file has none of these bytes, and only a new segment can follow. */
MUST_CHECK struct error *store_write(struct store *store, const uint8_t *bytes, size_t length, bool starts_segment);
/* Whether the newest file has reached its part of the total size. */
bool store_wants_new_file(const struct store *store);

/* Makes a file of the folder its newest recording, and gives its number, or 0. Only a new segment can follow. */
uint64_t store_adopt(struct store *store, const char *name);
/* Takes account of what someone else has added to a file that was adopted. */
void store_notice_growth(struct store *store, uint64_t number);

/* Fills an empty list, oldest first. Any thread may call it. */
void store_list(const struct store *store, stored_files *files);
