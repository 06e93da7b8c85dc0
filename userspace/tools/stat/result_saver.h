/* Keeps a file up to date with results that grow. Each save replaces the file in one step. */
#pragma once

#include "userspace/system/output_file.h"
#include "userspace/tools/stat/result_file.h"

/* What is not whole goes to a file with this added to its name, rather than replace earlier results. */
#define PARTIAL_SUFFIX ".partial"

enum save_moment {
    SAVE_UNDER_WAY,
    SAVE_CUT_SHORT,
    SAVE_COMPLETE,
};

/* A name that is saved to again and again. */
struct saved_file {
    char *path;          /* it gets a number if another run takes the name */
    struct stat version; /* the one that may be replaced */
    bool written;
};

struct result_saver {
    const char *path;
    bool append;
    const struct invoker *invoker;
    struct warnings warnings;
    bool (*must_stop)(void *context); /* asked while another job has the lock */
    void *context;

    size_t saved_rows;
    struct saved_file named, partial; /* the second has a path only if the first holds earlier results */
};

/* Finds, changing nothing, what would make a save fail. */
MUST_CHECK struct error *result_saver_start(struct result_saver *saver);
MUST_CHECK struct error *result_saver_save(struct result_saver *saver, const struct results *results,
                                           enum save_moment moment);
void result_saver_deinit(struct result_saver *saver);
