/*
 * A file that ghcprof writes. It is opened with the invoker's rights, and a link that another user planted is not
 * followed. Only the invoker can read it, since any output may hold command lines, paths and labels. Opening changes
 * nothing that exists, so all outputs can be checked before the work starts.
 */
#pragma once

#include "userspace/system/invoker.h"

struct output_file {
    FILE *stream;
    char *path;
    char *temporary_path; /* where the bytes go until they are published; NULL for a device or a pipe */
    const struct invoker *invoker;
};

/* "-" is standard output. `invoker` must outlive the file. */
MUST_CHECK struct error *output_file_open(const char *path, const struct invoker *invoker, struct output_file *file);
/* Moves the file to its name while it stays open. With `keep_old`, what had that name becomes NAME.old. */
MUST_CHECK struct error *output_file_publish(struct output_file *file, bool keep_old);
/* Checks that every byte was written, publishes the file if that is still to do, and closes it. */
MUST_CHECK struct error *output_file_finish(struct output_file *file);
/* Removes a file that was never published. Safe on a zeroed or finished one. */
void output_file_deinit(struct output_file *file);

/* A usage error if writing `path` would replace one of the inputs. */
MUST_CHECK struct error *output_file_check_not_input(const char *path, const char *const *inputs, size_t input_count);
