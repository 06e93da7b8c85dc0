/* Where `record` puts its samples: recordings as the chunks arrive, and views and the summary at the end. */
#pragma once

#include "userspace/formats/format.h"
#include "userspace/profile/summary.h"
#include "userspace/recording/writer.h"
#include "userspace/system/output_file.h"

struct record_output {
    const char *path;
    const struct format *format; /* NULL for a recording */
    struct output_file file;
    struct error *failure; /* why it is not whole */
};

struct outputs {
    VEC(struct record_output) list;
    struct query query;
    struct profile *profile;
    struct summary *summary;
    bool keeps_samples; /* a view needs them all; without one, memory stays flat */
    bool may_thin;      /* the list is a recording and a page that nobody asked for, which can do with fewer */
    uint64_t dropped_samples;
};

/* Takes the format from the suffix. `named` (or NULL) is the format for any other suffix. */
MUST_CHECK struct error *outputs_add(struct outputs *outputs, const char *path, const struct format *named);
/* Checks that every file can be written. Nothing that exists changes before the first samples arrive. */
MUST_CHECK struct error *outputs_open(struct outputs *outputs, enum event shown, const struct invoker *invoker);
struct recording_sink outputs_sink(struct outputs *outputs);
/*
 * Writes the views and closes every file, and prints the summary. One file that fails does not stop the others.
 * `failed` is as for output_file_set_failed.
 */
MUST_CHECK struct error *outputs_finish(struct outputs *outputs, bool failed, FILE *screen);
void outputs_deinit(struct outputs *outputs);
