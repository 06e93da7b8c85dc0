/* Checks the records of decompressed chunks, and hands them to a visitor. reader.h finds the chunks. */
#pragma once

#include "base/cursor.h"
#include "base/strings.h"
#include "userspace/model/model.h"

/* A sample's stack: the start of the previous one in its lane, then `sample->frames`, up to `sample->depth` in all. */
struct stack_delta {
    uint32_t lane;   /* a small number */
    uint32_t shared; /* 0 for a lane's first stack */
};

/*
 * Times arrive as wall-clock times. A callback with an `id` chooses the number by which later records refer to the
 * thing. Structs arrive with their padding zeroed. Texts are cleaned, and kept in `strings`, but for the values of
 * tags.
 */
struct recording_visitor {
    void *context;
    struct strings *strings;
    struct error *(*segment)(void *context, const struct recording_segment *segment);
    struct error *(*file)(void *context, const struct recording_file *file, uint32_t *id);
    struct error *(*process)(void *context, const struct recording_process *process, uint32_t *id);
    struct error *(*location)(void *context, const struct recording_location *location, uint32_t *id);
    struct error *(*own_user)(void *context, uint32_t location, uint32_t user);
    struct error *(*sample)(void *context, const struct recording_sample *sample, struct stack_delta delta);
    struct error *(*counters)(void *context, const struct recording_counters *counters);
    struct error *(*runtime)(void *context, const struct recording_runtime *runtime);
    struct error *(*vitals)(void *context, const struct recording_vitals *vitals);
    struct error *(*pause)(void *context, const struct recording_pause *pause);
    struct error *(*own_name)(void *context, const char *name);
    struct error *(*heap)(void *context, const struct recording_heap *heap);
    struct error *(*suspect)(void *context, const struct recording_suspect *suspect);
    struct error *(*note)(void *context, const char *note);
};

/* What a later ghcprof may write without a new format version. It is passed over, and is no damage. */
enum unknown {
    UNKNOWN_EVENTS,
    UNKNOWN_RECORDS,
    UNKNOWN_FIELDS,
    UNKNOWN_LOSSES,
    UNKNOWN_WALK_ENDS,
    UNKNOWN_ACTIVITIES,
    UNKNOWN_CODE_KINDS,
    UNKNOWN_COUNT,
};

typedef VEC(uint32_t) id_list;

/* Zeroed but for the visitor and the version, it is ready. */
struct recording_decoder {
    struct recording_visitor visitor;
    uint32_t version; /* of the format, from the latest file header */
    uint32_t unknown; /* a bit for each enum unknown that it has met */
    bool in_segment;
    uint64_t clock_offset_ns; /* wall-clock less monotonic time */
    VEC(const char *) strings;
    id_list files, processes, locations;
    id_list lane_depths, frames;
    uint64_t previous_ns;
    VEC(char) text;
};

MUST_CHECK struct error *recording_decode_chunk(struct recording_decoder *decoder, const uint8_t *bytes, size_t length);
/* A sentence for the user, which the caller frees. `unknown` is not 0. */
char *recording_explain_unknown(uint32_t unknown);
void recording_decoder_deinit(struct recording_decoder *decoder);
