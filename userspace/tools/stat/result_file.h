/* Result files: ghc_perf.py's JSON and tab-separated rows, and CSV. Reading goes by content, and writing by suffix. */
#pragma once

#include "userspace/system/invoker.h"
#include "userspace/tools/stat/results.h"

enum {
    RESULT_FILE_MAX_BYTES = 64 << 20
};

enum result_format {
    RESULT_JSON,
    RESULT_TSV,
    RESULT_CSV,
};

/* Whether `path` is a regular file that begins as results do. */
bool result_file_recognise(const char *path);
/* Adds the file's rows to `results`. `has_extras` is as for delimited_parse. */
MUST_CHECK struct error *result_file_parse(const void *bytes, size_t length, const struct warnings *warnings,
                                           struct results *results, bool *has_extras);
MUST_CHECK struct error *result_file_load(const char *path, const struct warnings *warnings, struct results *results);
void result_file_write(const struct results *results, enum result_format format, FILE *out);

/* Keeps a file up to date with results that grow. Each save replaces the file in one step. */
struct result_saver {
    const char *path;
    bool append;
    const struct invoker *invoker;
    size_t saved_rows;
};

/* Finds, changing nothing, what would make a save fail. */
MUST_CHECK struct error *result_saver_check(const struct result_saver *saver);
/* False for a pipe or a device, which must be saved to only once. */
bool result_saver_can_repeat(const struct result_saver *saver);
MUST_CHECK struct error *result_saver_save(struct result_saver *saver, const struct results *results);
