/* Encodes a recording, chunk by chunk, for whoever takes the bytes. docs/recording-format.md has the format. */
#pragma once

#include "base/scope.h"
#include "userspace/model/model.h"

struct recording_writer;

struct recording_sink {
    /*
     * Takes whole chunks. When `starts_segment` is set, the bytes begin with the file header, so a new file can start
     * there; a reader accepts such files end to end.
     */
    struct error *(*write)(void *context, const uint8_t *bytes, size_t length, bool starts_segment);
    void *context;
};

struct recording_writer *recording_writer_create(struct recording_sink sink);
void recording_writer_destroy(struct recording_writer *writer);

/* Comes first, and again only straight after a flush. Forgets every id. */
void recording_begin_segment(struct recording_writer *writer, const struct recording_segment *segment);
uint32_t recording_add_file(struct recording_writer *writer, const struct recording_file *file);
uint32_t recording_add_process(struct recording_writer *writer, const struct recording_process *process);
/* A sample may use a location before it is added, as long as that happens before the next flush. */
uint32_t recording_add_location(struct recording_writer *writer, const struct recording_location *location);
/* Says that `user` lies in the only function of the user's own code that uses `location`. Both have been added. */
void recording_add_own_user(struct recording_writer *writer, uint32_t location, uint32_t user);
void recording_add_sample(struct recording_writer *writer, const struct recording_sample *sample);
void recording_add_counters(struct recording_writer *writer, const struct recording_counters *counters);
void recording_add_runtime(struct recording_writer *writer, const struct recording_runtime *runtime);
void recording_add_vitals(struct recording_writer *writer, const struct recording_vitals *vitals);
void recording_add_pause(struct recording_writer *writer, const struct recording_pause *pause);
/* A package or module that the user says is their own code. */
void recording_add_own_name(struct recording_writer *writer, const char *name);
void recording_add_heap(struct recording_writer *writer, const struct recording_heap *heap);
void recording_add_suspect(struct recording_writer *writer, const struct recording_suspect *suspect);
/* A warning that whoever reads the profile should see. */
void recording_add_note(struct recording_writer *writer, const char *note);

/* The bytes that wait for the next flush, before compression. */
size_t recording_pending_bytes(const struct recording_writer *writer);
/* Hands everything added so far to the sink. After an error, carry on with a new segment. */
MUST_CHECK struct error *recording_flush(struct recording_writer *writer);
