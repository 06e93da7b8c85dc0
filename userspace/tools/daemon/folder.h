/* The daemon's own small files, in a folder that is already open. After a failure, errno has the cause. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* Only the daemon's user can read the file, and it is whole or as it was, however the daemon ends. */
bool folder_write_file(int folder_fd, const char *name, const void *bytes, size_t length);
/* Fills an empty buffer, and keeps a NUL after the bytes that its length does not count. */
bool folder_read_file(int folder_fd, const char *name, struct buffer *contents);
/* Any thread may call it. */
void folder_list(int folder_fd, void (*visit)(void *context, const char *name), void *context);
/* Adds to a file that has `*size` bytes. After a failure it has that size again, unless even that fails. */
bool folder_append(int file_fd, uint64_t *size, const void *bytes, size_t length);
