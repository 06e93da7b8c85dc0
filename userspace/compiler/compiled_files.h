/* The source files that one ghc is compiling, read as its samples name them. */
#pragma once

#include "userspace/compiler/declarations.h"
#include "userspace/process/processes.h"
#include "userspace/system/invoker.h"

enum {
    KEPT_COMPILED_FILES = 32
};

struct compiled_file {
    char *path; /* as ghc has it */
    char *found_path;
    uint64_t modified_ns, checked_ns;
    struct declarations declarations;
};

/* Zeroed is empty. */
struct compiled_files {
    struct compiled_file items[KEPT_COMPILED_FILES];
    size_t next;
};

/* NULL if it cannot be read, or has been changed since `time_ns`, so that ghc's lines may be other lines. */
const struct declarations *compiled_files_get(struct compiled_files *files, const struct invoker *invoker,
                                              const struct process *process, const char *path, uint64_t time_ns);
void compiled_files_deinit(struct compiled_files *files);
