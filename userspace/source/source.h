/*
 * Finds and reads the source files that a profile names. Those names come from the profiled binary, which may be
 * hostile, so a file is read only if it is a regular file with a source suffix, the invoker may read it, and either
 * it lies in a directory that the invoker named or the profiled process's owner could have read it too.
 */
#pragma once

#include "userspace/source/text.h"
#include "userspace/system/invoker.h"

#define SOURCE_OWNER_UNKNOWN UINT32_MAX

struct source_file_options {
    const char *const *directories; /* --source-dir */
    size_t directory_count;
    const char *const *prefix_maps; /* --prefix-map, each OLD=NEW */
    size_t prefix_map_count;
    const char *recording_path; /* or NULL. What another user's recording names is read as that user's */
    const struct invoker *invoker;
};

/* Who named the file. A string that is not known is "" or NULL. */
struct source_origin {
    const char *directory;         /* recording_process.directory */
    const char *compile_directory; /* name.compile_directory */
    const char *root;              /* recording_file.root */
    const char *binary;            /* recording_file.path: its directory and those above it are searched too */
    uint32_t owner;                /* recording_process.uid, or SOURCE_OWNER_UNKNOWN: then only public files are read */
};

struct source_file {
    char *path; /* where it was found */
    uint64_t modified_ns;
    struct source_text text;
};

/* Checks the argument of --prefix-map. */
MUST_CHECK struct error *source_check_prefix_map(const char *map);

/* `path` is as the compiler saw it. The error says why no file was read, and what to do. */
MUST_CHECK struct error *source_read(const struct source_file_options *options, const struct source_origin *origin,
                                     const char *path, struct source_file *file);
/* Safe on a zeroed file. */
void source_file_deinit(struct source_file *file);
