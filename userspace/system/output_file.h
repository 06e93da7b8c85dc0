/*
 * A file that ghcprof writes. It is opened with the invoker's rights, and a link that another user planted is not
 * followed. Only the invoker can read it, since any output may hold command lines, paths and labels. Opening changes
 * nothing that exists, so all outputs can be checked before the work starts.
 */
#pragma once

#include "userspace/system/invoker.h"

#include <sys/stat.h>

/* What becomes of a file that already has the name. */
enum output_manner {
    OUTPUT_REPLACE, /* for what can be made again from its inputs */
    /*
     * The file that was there at the opening is replaced. One that another run wrote meanwhile stays, and this one gets
     * a number in its name.
     */
    OUTPUT_SPARE_OTHERS,
    OUTPUT_KEEP_OLD, /* the same, but the file that was there becomes NAME.old */
};

struct output_file {
    FILE *stream;
    char *path;
    char *temporary_path; /* where the bytes go until they are published; NULL for a device or a pipe */
    const struct invoker *invoker;
    struct stat version; /* of what had the name at the opening, or zero; once it is finished, its own */
    unsigned number;     /* in its name, or 0. Set before publishing, it is the first number to try */
    bool failed;
    bool moved_to_failed; /* a failed run's file had the name, and became NAME.failed since NAME.old is a good one */
    bool moved_to_older;  /* NAME.old became NAME.older, which stays only if this run fails */
};

/* "-" is standard output. `invoker` must outlive the file. */
MUST_CHECK struct error *output_file_open(const char *path, const struct invoker *invoker, struct output_file *file);
/*
 * Says whether the file comes from a run that failed. Unless by OUTPUT_REPLACE, such a file costs no good one: what it
 * replaces becomes NAME.old, and it never pushes a good file out of that name.
 */
void output_file_set_failed(struct output_file *file, bool failed);
/* Moves the file to its name while it stays open. `path` changes if it gets a number. */
MUST_CHECK struct error *output_file_publish(struct output_file *file, enum output_manner manner);
/* Checks that every byte was written, publishes the file if that is still to do, and closes it. */
MUST_CHECK struct error *output_file_finish_as(struct output_file *file, enum output_manner manner);
/* The same with OUTPUT_REPLACE. */
MUST_CHECK struct error *output_file_finish(struct output_file *file);
/* Removes a file that was never published. Safe on a zeroed or finished one. */
void output_file_deinit(struct output_file *file);

bool output_file_same_version(const struct stat *left, const struct stat *right);
/* A usage error if writing `path` would replace one of the inputs. */
MUST_CHECK struct error *output_file_check_not_input(const char *path, const char *const *inputs, size_t input_count);
