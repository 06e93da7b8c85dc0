/*
 * The daemon's folder: one recording for each segment, named by a number that only rises, so that their order does not
 * depend on the clock. Only the newest grows, and only by whole chunks, unless the daemon is killed.
 */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct stored_file {
    uint64_t number;
    char name[48];
};

typedef VEC(struct stored_file) stored_files;

struct store {
    int directory_fd, lock_fd, file_fd;
    const char *directory;
    uint64_t keep_ns, max_bytes;
    uint64_t number, file_bytes; /* of the newest file */
    uint64_t other_bytes;
};

/* Creates the folder if need be, and locks it. Call store_close afterwards even if it fails. */
MUST_CHECK struct error *store_open(struct store *store, const char *directory, uint64_t keep_ns, uint64_t max_bytes);
void store_close(struct store *store);

/* As a recording_sink. After an error the file is as it was before, and only a new segment can follow. */
MUST_CHECK struct error *store_write(struct store *store, const uint8_t *bytes, size_t length, bool starts_segment);
/* Whether the newest file has reached its part of the total size. */
bool store_wants_new_file(const struct store *store);

/* Fills an empty list, oldest first. Any thread may call it. */
void store_list(const struct store *store, stored_files *files);
