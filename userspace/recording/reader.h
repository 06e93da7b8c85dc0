/* Finds, checks and decompresses the chunks of a recording, and passes them to a decoder. */
#pragma once

#include "userspace/recording/decoder.h"

struct recording_reader;

/* How far a stream was read. */
struct recording_extent {
    uint64_t whole_bytes; /* up to the end of the last good chunk */
    uint32_t unknown;     /* for recording_explain_unknown, if anything was passed over */
    bool cut;             /* it ends inside a chunk */
    bool finished;        /* its last chunk marks the end */
};

struct recording_reader *recording_reader_create(const struct recording_visitor *visitor);
void recording_reader_destroy(struct recording_reader *reader);
DEFINE_SCOPED(struct recording_reader, recording_reader_destroy)

/* From now on, chunks that hold nothing from this span of wall-clock time are skipped. */
void recording_reader_limit(struct recording_reader *reader, uint64_t since_ns, uint64_t until_ns);
/* Reads to the end of the stream. A further stream may carry on from there. `extent` is set after an error too. */
MUST_CHECK struct error *recording_read(struct recording_reader *reader, FILE *stream, struct recording_extent *extent);

/* Whether a stream that starts with this byte may be a recording. No UTF-8 text does. */
bool recording_starts_with(int byte);
