#include "userspace/recording/writer.h"

#include "base/buffer.h"
#include "base/strings.h"
#include "userspace/recording/wire.h"

#include <zstd.h>

enum {
    CHUNK_FULL_BYTES = 1 << 20,
    COMPRESSION_LEVEL = 2,
};

/* The previous stack of one OS thread and event, within the open chunk. */
typedef VEC(uint32_t) lane;

/* Chunks of one kind on their way to the sink. */
struct chunk_queue {
    struct buffer open;   /* records */
    struct buffer sealed; /* whole chunks */
    uint64_t first_ns, last_ns;
};

struct recording_writer {
    struct recording_sink sink;
    ZSTD_CCtx *compressor;
    bool compression_failed;

    /* Definitions go out first, so that a sample may come before its locations. */
    struct chunk_queue definitions, events;
    struct buffer record; /* the one being built */
    size_t pending_bytes;
    bool starts_segment;

    struct strings strings;
    uint32_t string_count, file_count, process_count, location_count;

    VEC(lane) lanes;
    struct map lane_index;
    uint64_t previous_ns;
};

#define PUT_NUMBERS(writer, ...)                                                                                       \
    put_numbers(writer, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void put_numbers(struct recording_writer *writer, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_append_varint(&writer->record, numbers[i]);
}

static size_t text_length(const char *text)
{
    return text ? strnlen(text, RECORDING_MAX_TEXT_BYTES) : 0;
}

static void put_text(struct recording_writer *writer, const char *text)
{
    buffer_append(&writer->record, text ?: "", text_length(text));
    buffer_append(&writer->record, "", 1);
}

/* Stored one higher, so that RECORDING_NONE is 0. */
static uint32_t optional(uint32_t id)
{
    return id + 1;
}

static void forget_lanes(struct recording_writer *writer)
{
    VEC_FOR_EACH (frames, &writer->lanes)
        free(frames->items);
    writer->lanes.count = 0;
    map_clear(&writer->lane_index);
    writer->previous_ns = 0;
}

static void append_chunk(struct recording_writer *writer, struct chunk_queue *queue, enum chunk_kind kind)
{
    size_t room = ZSTD_compressBound(queue->open.length);
    uint8_t *start = buffer_reserve(&queue->sealed, sizeof(struct chunk_header) + room);
    uint8_t *payload = start + sizeof(struct chunk_header);
    size_t stored =
        ZSTD_compressCCtx(writer->compressor, payload, room, queue->open.bytes, queue->open.length, COMPRESSION_LEVEL);
    if (ZSTD_isError(stored)) {
        writer->compression_failed = true;
    } else {
        struct chunk_header header = {
            .kind = kind,
            .stored_bytes = (uint32_t)stored,
            .plain_bytes = (uint32_t)queue->open.length,
            .payload_crc = wire_crc(payload, stored),
            .first_ns = queue->first_ns,
            .last_ns = queue->last_ns,
        };
        header.header_crc = chunk_header_crc(&header);
        memcpy(start, &header, sizeof(header));
        queue->sealed.length += sizeof(header) + stored;
    }
    queue->open.length = queue->first_ns = queue->last_ns = 0;
}

static void seal(struct recording_writer *writer, struct chunk_queue *queue)
{
    if (!queue->open.length)
        return;
    append_chunk(writer, queue, queue == &writer->events ? CHUNK_EVENTS : CHUNK_DEFINITIONS);
    if (queue == &writer->events)
        forget_lanes(writer);
}

static void move_record(struct recording_writer *writer, struct chunk_queue *queue, enum record_kind kind)
{
    size_t before = queue->open.length;
    buffer_append_varint(&queue->open, kind);
    buffer_append_varint(&queue->open, writer->record.length);
    buffer_append(&queue->open, writer->record.bytes, writer->record.length);
    writer->record.length = 0;
    writer->pending_bytes += queue->open.length - before;
}

static void end_record(struct recording_writer *writer, struct chunk_queue *queue, enum record_kind kind)
{
    move_record(writer, queue, kind);
    if (queue->open.length >= CHUNK_FULL_BYTES)
        seal(writer, queue);
}

/* A new text gets a record of its own, so call this before starting the record that uses it. */
static uint32_t string_id(struct recording_writer *writer, const char *text)
{
    uint32_t id = strings_intern_length(&writer->strings, text, text_length(text));
    if (id > writer->string_count) {
        writer->string_count = id;
        put_text(writer, text);
        end_record(writer, &writer->definitions, RECORD_STRING);
    }
    return id;
}

static void put_strings(struct recording_writer *writer, const char *const *texts, size_t count)
{
    uint64_t ids[8];
    for (size_t i = 0; i < count; i++)
        ids[i] = string_id(writer, texts[i]);
    put_numbers(writer, ids, count);
}

/* Every event record starts with its time. */
static void begin_event(struct recording_writer *writer, uint64_t time_ns)
{
    struct chunk_queue *queue = &writer->events;
    queue->first_ns = queue->open.length ? MIN(queue->first_ns, time_ns) : time_ns;
    queue->last_ns = MAX(queue->last_ns, time_ns);
    PUT_NUMBERS(writer, wire_zigzag(time_ns - writer->previous_ns));
    writer->previous_ns = time_ns;
}

static void discard_pending(struct recording_writer *writer)
{
    writer->definitions.open.length = writer->definitions.sealed.length = 0;
    writer->events.open.length = writer->events.sealed.length = writer->events.last_ns = 0;
    writer->pending_bytes = 0;
    writer->starts_segment = writer->compression_failed = false;
    forget_lanes(writer);
}

struct recording_writer *recording_writer_create(struct recording_sink sink)
{
    struct recording_writer *writer = xcalloc(1, sizeof(*writer));
    writer->sink = sink;
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor)
        abort();
    return writer;
}

void recording_writer_destroy(struct recording_writer *writer)
{
    if (!writer)
        return;
    forget_lanes(writer);
    VEC_DEINIT(&writer->lanes);
    map_deinit(&writer->lane_index);
    strings_deinit(&writer->strings);
    buffer_deinit(&writer->record);
    buffer_deinit(&writer->definitions.open);
    buffer_deinit(&writer->definitions.sealed);
    buffer_deinit(&writer->events.open);
    buffer_deinit(&writer->events.sealed);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}

void recording_begin_segment(struct recording_writer *writer, const struct recording_segment *segment)
{
    discard_pending(writer);
    strings_deinit(&writer->strings);
    writer->string_count = writer->file_count = writer->process_count = writer->location_count = 0;
    writer->starts_segment = true;

    struct file_header header = {.version = RECORDING_VERSION};
    memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
    buffer_append(&writer->definitions.sealed, &header, sizeof(header));

    size_t label_count = MIN(segment->label_count, (size_t)RECORDING_MAX_LABELS);
    PUT_NUMBERS(writer, segment->monotonic_ns, segment->realtime_ns, EVENT_COUNT);
    put_numbers(writer, segment->period, EVENT_COUNT);
    put_text(writer, segment->command);
    put_text(writer, segment->host);
    put_text(writer, segment->kernel);
    PUT_NUMBERS(writer, label_count);
    for (size_t i = 0; i < label_count; i++) {
        put_text(writer, segment->labels[i].key);
        put_text(writer, segment->labels[i].value);
    }
    put_text(writer, segment->sampler);
    move_record(writer, &writer->definitions, RECORD_SEGMENT);
    append_chunk(writer, &writer->definitions, CHUNK_SEGMENT);
}

uint32_t recording_add_file(struct recording_writer *writer, const struct recording_file *file)
{
    const char *texts[] = {file->path, file->build_id, file->root};
    put_strings(writer, texts, ARRAY_LENGTH(texts));
    PUT_NUMBERS(writer, file->bytes, file->modified_ns);
    end_record(writer, &writer->definitions, RECORD_FILE);
    return writer->file_count++;
}

uint32_t recording_add_process(struct recording_writer *writer, const struct recording_process *process)
{
    const char *texts[] = {process->name,   process->command_line, process->directory,
                           process->cgroup, process->ghc_version,  process->rts_way};
    put_strings(writer, texts, ARRAY_LENGTH(texts));
    PUT_NUMBERS(writer, process->pid, process->parent_pid, process->start_ns, process->haskell, process->has_uid,
                process->uid);
    end_record(writer, &writer->definitions, RECORD_PROCESS);
    return writer->process_count++;
}

uint32_t recording_add_location(struct recording_writer *writer, const struct recording_location *location)
{
    const struct name *name = &location->name;
    /* A new string is a record of its own, so it cannot be added in the middle of this one. */
    uint64_t directory = string_id(writer, name->compile_directory), inlined = string_id(writer, name->inlined);
    const char *texts[] = {name->function, name->raw,           name->package,    name->module,
                           name->type,     name->function_file, name->source_file};
    put_strings(writer, texts, ARRAY_LENGTH(texts));
    PUT_NUMBERS(writer, optional(location->file), location->address,
                wire_zigzag(location->address - name->procedure_address), name->function_line, name->line, name->column,
                name->end_line, name->end_column, name->kind, name->evidence, name->flags, name->closure_type);
    if (directory || inlined)
        PUT_NUMBERS(writer, directory, inlined);
    end_record(writer, &writer->definitions, RECORD_LOCATION);
    return writer->location_count++;
}

void recording_add_own_user(struct recording_writer *writer, uint32_t location, uint32_t user)
{
    PUT_NUMBERS(writer, location, user);
    end_record(writer, &writer->definitions, RECORD_OWN_USER);
}

static size_t lane_of(struct recording_writer *writer, const struct recording_sample *sample)
{
    bool added;
    uint64_t *index = map_upsert(&writer->lane_index, (uint64_t)sample->event << 32 | sample->os_thread, &added);
    if (added) {
        *index = writer->lanes.count;
        VEC_PUSH(&writer->lanes, (lane){0});
    }
    return *index;
}

void recording_add_sample(struct recording_writer *writer, const struct recording_sample *sample)
{
    size_t lane_index = lane_of(writer, sample);
    lane *previous = &writer->lanes.items[lane_index];
    /* Past the limit the leaf end is kept, and the stack counts as incomplete. */
    uint32_t depth = MIN(sample->depth, (uint32_t)RECORDING_MAX_DEPTH), dropped = sample->depth - depth;
    const uint32_t *frames = dropped ? sample->frames + dropped : sample->frames;
    uint32_t shared = 0, most = (uint32_t)MIN(previous->count, depth);
    while (shared < most && previous->items[shared] == frames[shared])
        shared++;

    uint32_t keys[MAX_TAGS];
    for (uint32_t i = 0; i < sample->tags.count; i++)
        keys[i] = string_id(writer, sample->tags.items[i].key);

    begin_event(writer, sample->time_ns);
    PUT_NUMBERS(writer, lane_index, sample->event, sample->weight, sample->process, sample->os_thread, sample->thread,
                optional(sample->closure), sample->thread_allocated, sample->activity,
                dropped ? WALK_TOO_DEEP : sample->walk_end, sample->caller_depth - MIN(sample->caller_depth, dropped),
                shared, depth - shared, sample->tags.count);
    for (uint32_t i = 0; i < sample->tags.count; i++) {
        PUT_NUMBERS(writer, keys[i]);
        put_text(writer, tag_value(&sample->tags.items[i]));
    }
    VEC_RESERVE(previous, depth);
    previous->count = depth;
    for (uint32_t i = shared; i < depth; i++) {
        previous->items[i] = frames[i];
        buffer_append_varint(&writer->record, frames[i]);
    }
    uint32_t held_count = dropped || !depth ? 0 : sample->held_count;
    if (held_count)
        PUT_NUMBERS(writer, held_count);
    for (const struct held_closure *held = sample->held; held_count--; held++)
        PUT_NUMBERS(writer, held->location, depth - 1 - MIN(held->frame, depth - 1));
    end_record(writer, &writer->events, RECORD_SAMPLE);
}

void recording_add_counters(struct recording_writer *writer, const struct recording_counters *counters)
{
    begin_event(writer, counters->time_ns);
    PUT_NUMBERS(writer, counters->other_ticks, counters->has_cpu_ns, counters->cpu_ns, LOSS_COUNT);
    put_numbers(writer, counters->lost, LOSS_COUNT);
    end_record(writer, &writer->events, RECORD_COUNTERS);
}

void recording_add_runtime(struct recording_writer *writer, const struct recording_runtime *runtime)
{
    begin_event(writer, runtime->time_ns);
    PUT_NUMBERS(writer, runtime->process, runtime->allocated_bytes, runtime->has_collections, runtime->collections,
                runtime->pause_ns, runtime->longest_pause_ns);
    end_record(writer, &writer->events, RECORD_RUNTIME);
}

void recording_add_vitals(struct recording_writer *writer, const struct recording_vitals *vitals)
{
    begin_event(writer, vitals->time_ns);
    PUT_NUMBERS(writer, vitals->process, vitals->interval_ns, vitals->resident_bytes, vitals->heap_bytes,
                vitals->peak_heap_bytes, vitals->peak_live_bytes, vitals->live_bytes, vitals->major_live_bytes,
                vitals->running_threads, vitals->runnable_threads, vitals->sparks, vitals->cpu_count,
                vitals->collector_ns, vitals->parallel_collections, SPARK_FATE_COUNT);
    put_numbers(writer, vitals->sparks_by_fate, SPARK_FATE_COUNT);
    PUT_NUMBERS(writer, vitals->generation_count);
    put_numbers(writer, vitals->collections, vitals->generation_count);
    PUT_NUMBERS(writer, vitals->capability_count);
    put_numbers(writer, vitals->busy_ns, vitals->capability_count);
    PUT_NUMBERS(writer, vitals->peak_resident_bytes);
    end_record(writer, &writer->events, RECORD_VITALS);
}

void recording_add_pause(struct recording_writer *writer, const struct recording_pause *pause)
{
    begin_event(writer, pause->time_ns);
    PUT_NUMBERS(writer, pause->process, pause->os_thread, optional(pause->generation), pause->pause_ns, pause->sync_ns);
    end_record(writer, &writer->events, RECORD_PAUSE);
}

void recording_add_heap(struct recording_writer *writer, const struct recording_heap *heap)
{
    begin_event(writer, heap->time_ns);
    PUT_NUMBERS(writer, heap->process, heap->live_objects, heap->unknown_objects, heap->pause_ns, heap->resident_bytes,
                heap->absent_bytes, PART_COUNT);
    put_numbers(writer, heap->part_bytes, PART_COUNT);
    put_text(writer, heap->pinned_by);
    end_record(writer, &writer->events, RECORD_HEAP);
}

void recording_add_suspect(struct recording_writer *writer, const struct recording_suspect *suspect)
{
    PUT_NUMBERS(writer, suspect->bytes, suspect->count);
    put_text(writer, suspect->kind);
    put_text(writer, suspect->text);
    put_text(writer, suspect->path);
    put_text(writer, suspect->advice);
    end_record(writer, &writer->events, RECORD_SUSPECT);
}

void recording_add_note(struct recording_writer *writer, const char *note)
{
    put_text(writer, note);
    end_record(writer, &writer->definitions, RECORD_NOTE);
}

void recording_add_own_name(struct recording_writer *writer, const char *name)
{
    put_text(writer, name);
    end_record(writer, &writer->definitions, RECORD_OWN_NAME);
}

size_t recording_pending_bytes(const struct recording_writer *writer)
{
    return writer->pending_bytes;
}

struct error *recording_flush(struct recording_writer *writer)
{
    seal(writer, &writer->definitions);
    seal(writer, &writer->events);
    struct buffer *all = &writer->definitions.sealed;
    if (writer->events.sealed.length)
        buffer_append(all, writer->events.sealed.bytes, writer->events.sealed.length);
    struct error *error = NULL;
    if (writer->compression_failed)
        error = error_create(ERROR_FAILURE, "cannot compress the recording: out of memory");
    else if (all->length)
        error = writer->sink.write(writer->sink.context, all->bytes, all->length, writer->starts_segment);
    discard_pending(writer);
    return error;
}
