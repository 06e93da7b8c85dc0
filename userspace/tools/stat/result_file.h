/* Result files: ghc_perf.py's JSON and tab-separated rows, and CSV. Reading goes by content, and writing by suffix. */
#pragma once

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
/* The same, with `has_extras`. */
MUST_CHECK struct error *result_file_read(const char *path, const struct warnings *warnings, struct results *results,
                                          bool *has_extras);
void result_file_write(const struct results *results, enum result_format format, FILE *out);
