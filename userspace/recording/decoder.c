#include "userspace/recording/decoder.h"

#include "base/buffer.h"
#include "base/text.h"
#include "userspace/recording/wire.h"

/* The fields of one record. After the first that is missing or out of range, `bad` is set and all read as empty. */
struct fields {
    struct recording_decoder *decoder;
    struct cursor cursor;
    bool bad;
};

static inline uint64_t number_up_to(struct fields *fields, uint64_t most)
{
    uint64_t value = 0;
    fields->bad = fields->bad || !cursor_varint(&fields->cursor, &value) || value > most;
    return fields->bad ? 0 : value;
}

static uint64_t number(struct fields *fields)
{
    return number_up_to(fields, UINT64_MAX);
}

static uint32_t number32(struct fields *fields)
{
    return (uint32_t)number_up_to(fields, UINT32_MAX);
}

static uint32_t look_up(struct fields *fields, const id_list *ids, uint64_t index)
{
    fields->bad = fields->bad || index >= ids->count;
    return fields->bad ? 0 : ids->items[index];
}

static uint32_t id_field(struct fields *fields, const id_list *ids)
{
    return look_up(fields, ids, number(fields));
}

static uint32_t optional_id_field(struct fields *fields, const id_list *ids)
{
    uint64_t stored = number(fields);
    return stored ? look_up(fields, ids, stored - 1) : RECORDING_NONE;
}

static const char *string_field(struct fields *fields)
{
    uint64_t id = number_up_to(fields, fields->decoder->strings.count);
    return id ? fields->decoder->strings.items[id - 1] : "";
}

/* Lasts until the next record. */
static const char *passing_text(struct fields *fields)
{
    const char *text = "";
    fields->bad = fields->bad || !cursor_string(&fields->cursor, &text) || strlen(text) > RECORDING_MAX_TEXT_BYTES;
    if (fields->bad || !*text)
        return "";
    size_t bytes = strlen(text) + 1;
    char *copy = fields->decoder->text.items + fields->decoder->text.count;
    fields->decoder->text.count += bytes;
    return text_clean(memcpy(copy, text, bytes));
}

static const char *kept_text(struct fields *fields)
{
    return strings_keep(fields->decoder->visitor.strings, passing_text(fields));
}

static uint64_t time_field(struct fields *fields)
{
    struct recording_decoder *decoder = fields->decoder;
    decoder->previous_ns += wire_unzigzag(number(fields));
    return decoder->previous_ns + decoder->clock_offset_ns;
}

/* A value of an enum. One from a later ghcprof reads as `other`. */
static uint8_t enum_field(struct fields *fields, uint8_t count, uint8_t other, enum unknown unknown)
{
    uint64_t value = number(fields);
    if (value < count)
        return (uint8_t)value;
    fields->decoder->unknown |= 1U << unknown;
    return other;
}

/* A count, then that many numbers. Gives the sum of those past the `known` ones. */
static uint64_t array_field(struct fields *fields, uint64_t *values, size_t known)
{
    uint64_t rest = 0;
    for (uint64_t i = 0, count = number(fields); i < count && !fields->bad; i++) {
        if (i < known)
            values[i] = number(fields);
        else
            rest += number(fields);
    }
    return rest;
}

/* Room for the id that the visitor gives to the next thing of a kind. */
static uint32_t *next_id(struct fields *fields, id_list *ids)
{
    fields->bad = fields->bad || ids->count >= RECORDING_MAX_IDS;
    if (fields->bad)
        return NULL;
    VEC_PUSH(ids, 0);
    return &ids->items[ids->count - 1];
}

#define VISIT(fields, callback, ...)                                                                                   \
    ((fields)->bad ? NULL : (fields)->decoder->visitor.callback((fields)->decoder->visitor.context, __VA_ARGS__))

static struct error *read_segment(struct fields *fields)
{
    struct recording_decoder *decoder = fields->decoder;
    struct recording_label labels[RECORDING_MAX_LABELS];
    struct recording_segment segment = {.labels = labels};
    segment.monotonic_ns = number(fields);
    segment.realtime_ns = number(fields);
    if (array_field(fields, segment.period, EVENT_COUNT))
        decoder->unknown |= 1U << UNKNOWN_EVENTS;
    segment.command = kept_text(fields);
    segment.host = kept_text(fields);
    segment.kernel = kept_text(fields);
    segment.label_count = number_up_to(fields, RECORDING_MAX_LABELS);
    for (size_t i = 0; i < segment.label_count; i++) {
        labels[i].key = kept_text(fields);
        labels[i].value = kept_text(fields);
    }
    segment.sampler = cursor_left(&fields->cursor) ? kept_text(fields) : "";
    decoder->strings.count = decoder->files.count = decoder->processes.count = decoder->locations.count = 0;
    decoder->lane_depths.count = 0;
    decoder->clock_offset_ns = segment.realtime_ns - segment.monotonic_ns;
    decoder->in_segment = !fields->bad;
    return VISIT(fields, segment, &segment);
}

static struct error *read_string(struct fields *fields)
{
    fields->bad = fields->decoder->strings.count >= RECORDING_MAX_IDS;
    VEC_PUSH(&fields->decoder->strings, kept_text(fields));
    return NULL;
}

static struct error *read_file(struct fields *fields)
{
    struct recording_file file;
    file.path = string_field(fields);
    file.build_id = string_field(fields);
    file.root = string_field(fields);
    file.bytes = number(fields);
    file.modified_ns = number(fields);
    uint32_t *id = next_id(fields, &fields->decoder->files);
    return VISIT(fields, file, &file, id);
}

static struct error *read_process(struct fields *fields)
{
    struct recording_process process;
    memset(&process, 0, sizeof(process));
    process.name = string_field(fields);
    process.command_line = string_field(fields);
    process.directory = string_field(fields);
    process.cgroup = string_field(fields);
    process.ghc_version = string_field(fields);
    process.rts_way = string_field(fields);
    process.pid = number32(fields);
    process.parent_pid = number32(fields);
    process.start_ns = number(fields);
    process.haskell = number_up_to(fields, 1);
    process.has_uid = number_up_to(fields, 1);
    process.uid = number32(fields);
    uint32_t *id = next_id(fields, &fields->decoder->processes);
    return VISIT(fields, process, &process, id);
}

static struct error *read_location(struct fields *fields)
{
    struct recording_location location;
    memset(&location, 0, sizeof(location));
    struct name *name = &location.name;
    name->function = string_field(fields);
    name->raw = string_field(fields);
    name->package = string_field(fields);
    name->module = string_field(fields);
    name->type = string_field(fields);
    name->function_file = string_field(fields);
    name->source_file = string_field(fields);
    location.file = optional_id_field(fields, &fields->decoder->files);
    location.address = number(fields);
    name->procedure_address = location.address - wire_unzigzag(number(fields));
    name->function_line = number32(fields);
    name->line = number32(fields);
    name->column = number32(fields);
    name->end_line = number32(fields);
    name->end_column = number32(fields);
    name->kind = enum_field(fields, NAME_MARKER + 1, NAME_C, UNKNOWN_CODE_KINDS);
    name->evidence = (uint8_t)number_up_to(fields, UINT8_MAX);
    name->flags = (uint8_t)number_up_to(fields, UINT8_MAX);
    name->closure_type = (uint8_t)number_up_to(fields, UINT8_MAX);
    name->compile_directory = cursor_left(&fields->cursor) ? string_field(fields) : "";
    name->inlined = cursor_left(&fields->cursor) ? string_field(fields) : "";
    uint32_t *id = next_id(fields, &fields->decoder->locations);
    return VISIT(fields, location, &location, id);
}

static struct error *read_own_user(struct fields *fields)
{
    uint32_t location = id_field(fields, &fields->decoder->locations);
    uint32_t user = id_field(fields, &fields->decoder->locations);
    return VISIT(fields, own_user, location, user);
}

static struct error *read_own_name(struct fields *fields)
{
    const char *name = kept_text(fields);
    return VISIT(fields, own_name, name);
}

static struct error *read_note(struct fields *fields)
{
    const char *note = kept_text(fields);
    return VISIT(fields, note, note);
}

static void read_tags(struct fields *fields, struct tags *tags)
{
    tags->count = 0;
    for (uint64_t count = number(fields); count && !fields->bad; count--) {
        const char *key = string_field(fields);
        if (tags->count == MAX_TAGS)
            fields->decoder->unknown |= 1U << UNKNOWN_FIELDS;
        tags_add(tags, key, passing_text(fields));
    }
}

/* A sample without any ends after its frames. */
static uint32_t read_held_closures(struct fields *fields, uint32_t depth, struct held_closure held[MAX_HELD_CLOSURES])
{
    if (!depth || !cursor_left(&fields->cursor))
        return 0;
    uint64_t stored = number(fields);
    uint32_t count = (uint32_t)MIN(stored, (uint64_t)MAX_HELD_CLOSURES);
    for (uint32_t i = 0; i < count; i++) {
        held[i].location = id_field(fields, &fields->decoder->locations);
        held[i].frame = depth - 1 - (uint32_t)number_up_to(fields, depth - 1);
    }
    return count;
}

static struct error *read_sample(struct fields *fields)
{
    struct recording_decoder *decoder = fields->decoder;
    struct recording_sample sample;
    struct stack_delta delta;
    sample.time_ns = time_field(fields);
    delta.lane = (uint32_t)number_up_to(fields, MIN(decoder->lane_depths.count, (size_t)RECORDING_MAX_LANES));
    if (delta.lane == decoder->lane_depths.count)
        VEC_PUSH(&decoder->lane_depths, 0);
    sample.event = enum_field(fields, EVENT_COUNT, EVENT_COUNT, UNKNOWN_EVENTS);
    /* A lane holds one event, so no sample that is read builds on this one. */
    if (sample.event == EVENT_COUNT) {
        fields->cursor.position = fields->cursor.length;
        return NULL;
    }
    sample.weight = number(fields);
    sample.process = id_field(fields, &decoder->processes);
    sample.os_thread = number32(fields);
    sample.thread = number(fields);
    uint32_t capability = decoder->version == 1 ? number32(fields) - 1 : RECORDING_NONE;
    sample.closure = optional_id_field(fields, &decoder->locations);
    sample.thread_allocated = number(fields);
    sample.activity = enum_field(fields, ACTIVITY_COUNT, ACTIVITY_OTHER, UNKNOWN_ACTIVITIES);
    sample.walk_end = enum_field(fields, WALK_END_COUNT, WALK_OTHER, UNKNOWN_WALK_ENDS);
    sample.caller_depth = number32(fields);
    delta.shared = (uint32_t)number_up_to(fields, decoder->lane_depths.items[delta.lane]);
    uint32_t added = (uint32_t)number_up_to(fields, RECORDING_MAX_DEPTH - delta.shared);
    if (decoder->version == 1)
        sample.tags = tags_of_thread(capability, passing_text(fields));
    else
        read_tags(fields, &sample.tags);

    VEC_RESERVE(&decoder->frames, added);
    for (uint32_t i = 0; i < added && !fields->bad; i++)
        decoder->frames.items[i] = look_up(fields, &decoder->locations, number_up_to(fields, UINT32_MAX));
    sample.frames = decoder->frames.items;
    sample.depth = decoder->lane_depths.items[delta.lane] = delta.shared + added;
    fields->bad = fields->bad || sample.caller_depth > sample.depth;
    struct held_closure held[MAX_HELD_CLOSURES];
    sample.held = held;
    sample.held_count = read_held_closures(fields, sample.depth, held);
    return VISIT(fields, sample, &sample, delta);
}

static struct error *read_counters(struct fields *fields)
{
    struct recording_counters counters = {.time_ns = time_field(fields)};
    counters.other_ticks = number(fields);
    counters.has_cpu_ns = number_up_to(fields, 1);
    counters.cpu_ns = number(fields);
    uint64_t others = array_field(fields, counters.lost, LOSS_COUNT);
    counters.lost[LOSS_OTHER] += others;
    if (others)
        fields->decoder->unknown |= 1U << UNKNOWN_LOSSES;
    return VISIT(fields, counters, &counters);
}

static struct error *read_runtime(struct fields *fields)
{
    struct recording_runtime runtime = {.time_ns = time_field(fields)};
    runtime.process = id_field(fields, &fields->decoder->processes);
    runtime.allocated_bytes = number(fields);
    runtime.has_collections = number_up_to(fields, 1);
    runtime.collections = number(fields);
    runtime.pause_ns = number(fields);
    runtime.longest_pause_ns = number(fields);
    return VISIT(fields, runtime, &runtime);
}

/* A count of up to `most`, then that many numbers. Gives the count. */
static uint32_t list_field(struct fields *fields, uint64_t *values, uint32_t most)
{
    uint32_t count = (uint32_t)number_up_to(fields, most);
    for (uint32_t i = 0; i < count; i++)
        values[i] = number(fields);
    return count;
}

static struct error *read_vitals(struct fields *fields)
{
    uint64_t busy_ns[VITALS_MAX_CAPABILITIES];
    struct recording_vitals vitals = {.time_ns = time_field(fields), .busy_ns = busy_ns};
    vitals.process = id_field(fields, &fields->decoder->processes);
    vitals.interval_ns = number_up_to(fields, vitals.time_ns);
    vitals.resident_bytes = number(fields);
    vitals.heap_bytes = number(fields);
    vitals.peak_heap_bytes = number(fields);
    vitals.peak_live_bytes = number(fields);
    vitals.live_bytes = number(fields);
    vitals.major_live_bytes = number(fields);
    vitals.running_threads = number(fields);
    vitals.runnable_threads = number(fields);
    vitals.sparks = number(fields);
    vitals.cpu_count = number32(fields);
    vitals.collector_ns = number(fields);
    vitals.parallel_collections = number(fields);
    if (array_field(fields, vitals.sparks_by_fate, SPARK_FATE_COUNT))
        fields->decoder->unknown |= 1U << UNKNOWN_FIELDS;
    vitals.generation_count = list_field(fields, vitals.collections, VITALS_MAX_GENERATIONS);
    vitals.capability_count = list_field(fields, busy_ns, VITALS_MAX_CAPABILITIES);
    vitals.peak_resident_bytes = cursor_left(&fields->cursor) ? number(fields) : 0;
    return VISIT(fields, vitals, &vitals);
}

static struct error *read_pause(struct fields *fields)
{
    struct recording_pause pause = {.time_ns = time_field(fields)};
    pause.process = id_field(fields, &fields->decoder->processes);
    pause.os_thread = number32(fields);
    pause.generation = number32(fields) - 1;
    pause.pause_ns = number_up_to(fields, UINT64_MAX - pause.time_ns);
    pause.sync_ns = number_up_to(fields, pause.pause_ns);
    return VISIT(fields, pause, &pause);
}

static struct error *read_heap(struct fields *fields)
{
    struct recording_heap heap = {.time_ns = time_field(fields)};
    heap.process = id_field(fields, &fields->decoder->processes);
    heap.live_objects = number(fields);
    heap.unknown_objects = number(fields);
    heap.pause_ns = number(fields);
    heap.resident_bytes = number(fields);
    heap.absent_bytes = number(fields);
    if (array_field(fields, heap.part_bytes, PART_COUNT))
        fields->decoder->unknown |= 1U << UNKNOWN_FIELDS;
    heap.pinned_by = kept_text(fields);
    return VISIT(fields, heap, &heap);
}

static struct error *read_suspect(struct fields *fields)
{
    struct recording_suspect suspect = {.bytes = number(fields)};
    suspect.count = number(fields);
    suspect.kind = kept_text(fields);
    suspect.text = kept_text(fields);
    suspect.path = kept_text(fields);
    suspect.advice = kept_text(fields);
    return VISIT(fields, suspect, &suspect);
}

static const struct {
    const char *name;
    struct error *(*read)(struct fields *fields);
} record_kinds[] = {
    [RECORD_SEGMENT] = {"segment record", read_segment},
    [RECORD_STRING] = {"string record", read_string},
    [RECORD_FILE] = {"file record", read_file},
    [RECORD_PROCESS] = {"process record", read_process},
    [RECORD_LOCATION] = {"location record", read_location},
    [RECORD_NOTE] = {"note record", read_note},
    [RECORD_SAMPLE] = {"sample record", read_sample},
    [RECORD_COUNTERS] = {"counters record", read_counters},
    [RECORD_RUNTIME] = {"runtime record", read_runtime},
    [RECORD_OWN_USER] = {"user record", read_own_user},
    [RECORD_OWN_NAME] = {"own-code record", read_own_name},
    [RECORD_HEAP] = {"heap record", read_heap},
    [RECORD_SUSPECT] = {"suspect record", read_suspect},
    [RECORD_VITALS] = {"record of vital signs", read_vitals},
    [RECORD_PAUSE] = {"pause record", read_pause},
};

struct error *recording_decode_chunk(struct recording_decoder *decoder, const uint8_t *bytes, size_t length)
{
    decoder->lane_depths.count = decoder->previous_ns = 0;
    for (struct cursor chunk = cursor_over(bytes, length); cursor_left(&chunk);) {
        struct cursor start = chunk;
        uint64_t kind, record_length;
        const uint8_t *record;
        if (!cursor_varint(&chunk, &kind) || !cursor_varint(&chunk, &record_length) ||
            !cursor_take(&chunk, record_length, &record))
            return cursor_error(&start, "record");
        if (kind >= ARRAY_LENGTH(record_kinds) || !record_kinds[kind].read) {
            decoder->unknown |= 1U << UNKNOWN_RECORDS;
            continue;
        }
        if (!decoder->in_segment && kind != RECORD_SEGMENT)
            return cursor_error(&start, "record outside any segment");
        /* Room for all of its texts at once, so that none moves when the next is read. */
        VEC_RESERVE(&decoder->text, record_length);
        decoder->text.count = 0;
        struct fields fields = {.decoder = decoder, .cursor = cursor_over(record, record_length)};
        TRY(record_kinds[kind].read(&fields));
        if (fields.bad)
            return cursor_error(&start, record_kinds[kind].name);
        if (cursor_left(&fields.cursor))
            decoder->unknown |= 1U << UNKNOWN_FIELDS;
    }
    return NULL;
}

char *recording_explain_unknown(uint32_t unknown)
{
    static const char *const phrases[UNKNOWN_COUNT] = {
        [UNKNOWN_EVENTS] = "events, whose samples are left out",
        [UNKNOWN_RECORDS] = "kinds of record, which are left out",
        [UNKNOWN_FIELDS] = "details, which are left out",
        [UNKNOWN_LOSSES] = "causes of loss, counted as 'other'",
        [UNKNOWN_WALK_ENDS] = "causes of incomplete stacks, counted as 'other'",
        [UNKNOWN_ACTIVITIES] = "activities, counted as 'other'",
        [UNKNOWN_CODE_KINDS] = "kinds of code, shown as C",
    };
    SCOPED_BUFFER struct buffer list = {0};
    for (size_t i = 0; i < UNKNOWN_COUNT; i++)
        if (unknown >> i & 1)
            buffer_printf(&list, "%s%s", list.length ? "; " : "", phrases[i]);
    return xasprintf("a newer ghcprof wrote things that this one does not know: %s. Use a newer ghcprof to see them",
                     list.bytes);
}

void recording_decoder_deinit(struct recording_decoder *decoder)
{
    VEC_DEINIT(&decoder->strings);
    VEC_DEINIT(&decoder->files);
    VEC_DEINIT(&decoder->processes);
    VEC_DEINIT(&decoder->locations);
    VEC_DEINIT(&decoder->lane_depths);
    VEC_DEINIT(&decoder->frames);
    VEC_DEINIT(&decoder->text);
}
