/*
 * Protobuf messages laid end to end read as one merged message. So each sample, location and function is packed as a
 * Profile of its own and compressed at once, and the whole is never held in memory.
 */
#include "userspace/formats/pprof.h"

#include "userspace/profile/origin.h"
#include "userspace/profile/view.h"

#include <pprof.pb-c.h>
#include <zlib.h>

enum {
    COMPRESS_BYTES = 256 << 10,
    GZIP_WINDOW_BITS = 15 + 16,
    MAX_VALUES = EVENT_COUNT + 1,
};

static const char *const unit_names[] = {[IN_NANOSECONDS] = "nanoseconds", [IN_BYTES] = "bytes", [IN_CALLS] = "count"};

/* Samples with the same stack and labels. */
struct merged_sample {
    const struct profile_sample *first;
    int64_t values[MAX_VALUES];
};

struct encoder {
    struct origin origin;
    uint32_t origin_process;
    const struct pprof_options *options;
    struct view *view;
    size_t value_of[EVENT_COUNT]; /* where an event's weight goes; 0 if it is left out, as value 0 counts samples */
    size_t value_count;

    struct strings strings;
    struct map function_ids;             /* by name and file */
    VEC(uint32_t) by_location, by_frame; /* location ids; 0 until one is written */
    VEC(uint32_t) mapping_ids;
    uint32_t location_count, mapping_count, elided;
    VEC(uint32_t) stack;
    VEC(struct merged_sample) samples;
    struct map sample_numbers;

    z_stream zlib;
    bool failed;
    struct buffer plain, *gzipped;
};

static void compress_pending(struct encoder *encoder, int flush)
{
    z_stream *zlib = &encoder->zlib;
    zlib->next_in = encoder->plain.bytes;
    zlib->avail_in = (uInt)encoder->plain.length;
    do {
        zlib->next_out = buffer_reserve(encoder->gzipped, COMPRESS_BYTES);
        zlib->avail_out = COMPRESS_BYTES;
        encoder->failed |= deflate(zlib, flush) == Z_STREAM_ERROR;
        encoder->gzipped->length += COMPRESS_BYTES - zlib->avail_out;
    } while (!zlib->avail_out);
    encoder->plain.length = 0;
}

/* `most_bytes` spares the pass that measures a big message; 0 if it is not known. */
static void emit(struct encoder *encoder, const Pprof__Profile *part, size_t most_bytes)
{
    uint8_t *room = buffer_reserve(&encoder->plain, most_bytes ?: pprof__profile__get_packed_size(part));
    encoder->plain.length += pprof__profile__pack(part, room);
    if (encoder->plain.length >= COMPRESS_BYTES)
        compress_pending(encoder, Z_NO_FLUSH);
}

#define EMIT_ONE(encoder, field, item, most_bytes)                                                                     \
    do {                                                                                                               \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                                    \
        __typeof__(item) *pointer = &(item);                                                                           \
        part.field = &pointer;                                                                                         \
        part.n_##field = 1;                                                                                            \
        emit(encoder, &part, most_bytes);                                                                              \
    } while (0)

static int64_t text_id(struct encoder *encoder, const char *text)
{
    return strings_intern(&encoder->strings, text);
}

/* The system name stays empty: where it equals the name, pprof "simplifies" by deleting whatever lies in <...>. */
static uint64_t function_id(struct encoder *encoder, const struct view_frame *frame, const char *file)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = text_id(encoder, frame->name);
    function.filename = text_id(encoder, file);
    uint64_t *id = map_upsert(&encoder->function_ids, (uint64_t)function.name << 32 | function.filename, NULL);
    if (!*id) {
        function.id = *id = encoder->function_ids.count;
        function.start_line = strcmp(file, frame->file) ? 0 : frame->line;
        EMIT_ONE(encoder, function, function, 0);
    }
    return *id;
}

/* Addresses are the file's own, so a mapping starts at 0. Its flags tell readers not to look for the file. */
static uint32_t mapping_id(struct encoder *encoder, uint32_t file)
{
    if (file == RECORDING_NONE)
        return 0;
    uint32_t *id = &encoder->mapping_ids.items[file];
    if (!*id) {
        const struct recording_file *known = &encoder->view->profile->files.items[file].file;
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = *id = ++encoder->mapping_count;
        mapping.memory_limit = 1ULL << 47;
        mapping.filename = text_id(encoder, known->path);
        mapping.build_id = text_id(encoder, known->build_id);
        mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = true;
        EMIT_ONE(encoder, mapping, mapping, 0);
    }
    return *id;
}

static uint32_t emit_location(struct encoder *encoder, const struct view_frame *frame, uint32_t recorded)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT, *lines = &line;
    const char *file = frame->file;
    line.line = frame->line;
    if (recorded != RECORDING_NONE) {
        const struct recording_location *code = &encoder->view->profile->locations.items[recorded];
        location.mapping_id = mapping_id(encoder, code->file);
        location.address = location.mapping_id ? code->address : 0;
        line.line = code->name.line;
        line.column = code->name.column;
        file = code->name.line ? code->name.source_file : file;
    }
    line.function_id = function_id(encoder, frame, file);
    location.id = ++encoder->location_count;
    location.line = &lines;
    location.n_line = 1;
    EMIT_ONE(encoder, location, location, 0);
    return encoder->location_count;
}

static void elide_middle(struct encoder *encoder, uint32_t most)
{
    static const struct view_frame elided = {"[elided]", "", "", "", .kind = NAME_MARKER};
    if (!encoder->elided)
        encoder->elided = emit_location(encoder, &elided, RECORDING_NONE);
    uint32_t *ids = encoder->stack.items, top = most / 2, bottom = most - top - 1;
    ids[top] = encoder->elided;
    memmove(ids + top + 1, ids + encoder->stack.count - bottom, bottom * sizeof(*ids));
    encoder->stack.count = most;
}

/* Fills encoder->stack, leaf first. */
static void load_stack(struct encoder *encoder, const struct profile_sample *sample)
{
    struct view *view = encoder->view;
    struct view_stack stack = view_stack(view, sample);
    bool by_address = view->query.by != UNIT_MODULE && view->query.by != UNIT_PACKAGE && view->query.by != UNIT_KEY;
    VEC_RESIZE(&encoder->by_frame, view->frames.count);
    VEC_RESERVE(&encoder->stack, stack.depth);
    encoder->stack.count = stack.depth;
    uint32_t most = encoder->options->max_depth ?: UINT32_MAX;
    for (uint32_t i = 0; i < stack.depth; i++) {
        /* What elide_middle removes must not be written either, or its names would still fill the profile. */
        if (stack.depth > most && i >= most - most / 2 - 1 && i < stack.depth - most / 2)
            continue;
        uint32_t frame = stack.frames[i], location = by_address ? stack.locations[i] : RECORDING_NONE;
        uint32_t *id =
            location == RECORDING_NONE ? &encoder->by_frame.items[frame] : &encoder->by_location.items[location];
        if (!*id)
            *id = emit_location(encoder, &view->frames.items[frame], location);
        encoder->stack.items[stack.depth - 1 - i] = *id;
    }
    if (stack.depth > most)
        elide_middle(encoder, most);
}

static int64_t saturating_sum(int64_t sum, uint64_t more)
{
    return more > (uint64_t)(INT64_MAX - sum) ? INT64_MAX : sum + (int64_t)more;
}

/* Lasts until the next call. */
static const struct origin *origin_of_sample(struct encoder *encoder, const struct profile_sample *sample)
{
    const struct profile *profile = encoder->view->profile;
    if (encoder->options->origin_labels && (!encoder->origin.count || encoder->origin_process != sample->process)) {
        origin_of(profile, &profile->processes.items[sample->process], &encoder->strings, &encoder->origin);
        encoder->origin_process = sample->process;
    }
    return &encoder->origin;
}

static void merge_sample(struct encoder *encoder, const struct profile_sample *sample)
{
    const struct profile *profile = encoder->view->profile;
    bool counted = sample->event == encoder->view->event;
    if ((!counted && !encoder->value_of[sample->event]) || !view_selects(encoder->view, sample))
        return;
    load_stack(encoder, sample);
    uint64_t key[PROFILE_MAX_KEYS + 2];
    size_t length = 0;
    key[length++] = strings_hash(encoder->stack.items, encoder->stack.count * sizeof(uint32_t));
    key[length++] = origin_of_sample(encoder, sample)->hash;
    for (uint32_t i = 0; i < profile->keys.count && encoder->options->thread_labels; i++)
        key[length++] = profile_key_value(profile, sample, i);
    uint64_t *number = map_upsert(&encoder->sample_numbers, strings_hash(key, length * sizeof(*key)), NULL);
    if (!*number) {
        VEC_PUSH(&encoder->samples, (struct merged_sample){.first = sample});
        *number = encoder->samples.count;
    }
    int64_t *values = encoder->samples.items[*number - 1].values;
    size_t value = encoder->value_of[sample->event];
    if (counted)
        values[0] = saturating_sum(values[0], profile_sample_count(profile, sample));
    if (value)
        values[value] = saturating_sum(values[value], sample->weight);
}

/* The servers that read pprof refuse a hyphen in a label's name. */
static int64_t label_key_id(struct encoder *encoder, const char *key)
{
    SCOPED_FREE char *name = xstrdup(key);
    for (char *hyphen = name; (hyphen = strchr(hyphen, '-'));)
        *hyphen = '_';
    return text_id(encoder, name);
}

/* Numbers are labelled as text, which pprof can group and filter by, and which keeps a capability 0. */
static void emit_sample(struct encoder *encoder, struct merged_sample *merged)
{
    const struct profile *profile = encoder->view->profile;
    Pprof__Label labels[PROFILE_MAX_KEYS + ORIGIN_MAX_LABELS], *pointers[PROFILE_MAX_KEYS + ORIGIN_MAX_LABELS];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    for (uint32_t key = 0; key < profile->keys.count && encoder->options->thread_labels; key++) {
        if (!profile_key_value(profile, merged->first, key))
            continue;
        Pprof__Label *label = pointers[sample.n_label++] = &labels[key];
        pprof__label__init(label);
        label->key = label_key_id(encoder, profile->keys.items[key]);
        label->str = text_id(encoder, view_key_text(encoder->view, merged->first, key));
    }
    const struct origin *origin = origin_of_sample(encoder, merged->first);
    for (size_t i = 0; i < origin->count; i++) {
        Pprof__Label *label = pointers[sample.n_label++] = &labels[PROFILE_MAX_KEYS + i];
        pprof__label__init(label);
        label->key = text_id(encoder, origin->labels[i].key);
        label->str = text_id(encoder, origin->labels[i].value);
    }
    load_stack(encoder, merged->first);
    sample.label = pointers;
    sample.location_id = encoder->stack.items;
    sample.n_location_id = encoder->stack.count;
    sample.value = merged->values;
    sample.n_value = encoder->value_count;
    EMIT_ONE(encoder, sample, sample, 5 * encoder->stack.count + 4096);
}

static Pprof__ValueType value_type(struct encoder *encoder, const char *type, const char *unit)
{
    Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;
    value.type = text_id(encoder, type);
    value.unit = text_id(encoder, unit);
    return value;
}

static void emit_value_types(struct encoder *encoder)
{
    const struct view *view = encoder->view;
    Pprof__ValueType type = value_type(encoder, "samples", "count");
    EMIT_ONE(encoder, sample_type, type, 0);
    encoder->value_count = 1;
    for (enum event event = 0; event < EVENT_COUNT && strcmp(view_unit(view), "samples") != 0; event++) {
        if (event != view->event && (encoder->options->one_event || !view->profile->period[event]))
            continue;
        encoder->value_of[event] = encoder->value_count++;
        type = value_type(encoder, event_kinds[event].pprof_type,
                          view->profile->folded ? view_unit(view) : unit_names[event_kinds[event].unit]);
        EMIT_ONE(encoder, sample_type, type, 0);
    }
}

static void emit_trailer(struct encoder *encoder)
{
    const struct view *view = encoder->view;
    struct time_range span = query_span(&view->query, view->profile);
    Pprof__Profile trailer = PPROF__PROFILE__INIT;
    Pprof__ValueType period_type;
    trailer.time_nanos = (int64_t)(encoder->options->time_ns ?: span.since_ns);
    trailer.duration_nanos = (int64_t)(encoder->options->duration_ns ?: span.until_ns - span.since_ns);
    if (encoder->value_of[view->event]) {
        period_type =
            value_type(encoder, event_kinds[view->event].pprof_period_type, unit_names[event_kinds[view->event].unit]);
        trailer.period_type = &period_type;
        trailer.period = (int64_t)view->profile->period[view->event];
        trailer.default_sample_type = text_id(encoder, event_kinds[view->event].pprof_type);
    }
    trailer.string_table = (char **)encoder->strings.texts.items;
    trailer.n_string_table = encoder->strings.texts.count;
    emit(encoder, &trailer, 0);
}

static void encoder_deinit(struct encoder *encoder)
{
    view_destroy(encoder->view);
    strings_deinit(&encoder->strings);
    map_deinit(&encoder->function_ids);
    map_deinit(&encoder->sample_numbers);
    VEC_DEINIT(&encoder->by_location);
    VEC_DEINIT(&encoder->by_frame);
    VEC_DEINIT(&encoder->mapping_ids);
    VEC_DEINIT(&encoder->stack);
    VEC_DEINIT(&encoder->samples);
    deflateEnd(&encoder->zlib);
    buffer_deinit(&encoder->plain);
}

struct error *pprof_encode(const struct profile *profile, const struct query *query,
                           const struct pprof_options *options, struct buffer *gzipped, size_t *plain_bytes)
{
    SCOPED(encoder_deinit) struct encoder encoder = {.options = options, .gzipped = gzipped};
    if (deflateInit2(&encoder.zlib, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return error_create(ERROR_FAILURE, "cannot compress the profile: out of memory");
    encoder.view = view_create(profile, query);
    VEC_RESIZE(&encoder.by_location, profile->locations.count);
    VEC_RESIZE(&encoder.mapping_ids, profile->files.count);

    emit_value_types(&encoder);
    for (size_t i = 0; i < (options->samples ? options->sample_count : profile->samples.count); i++)
        merge_sample(&encoder, &profile->samples.items[options->samples ? options->samples[i] : i]);
    VEC_FOR_EACH (sample, &encoder.samples)
        emit_sample(&encoder, sample);
    emit_trailer(&encoder);
    compress_pending(&encoder, Z_FINISH);
    if (plain_bytes)
        *plain_bytes = encoder.zlib.total_in;
    return encoder.failed ? error_create(ERROR_FAILURE, "cannot compress the profile") : NULL;
}

struct error *pprof_render(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED_BUFFER struct buffer gzipped = {0};
    TRY(pprof_encode(profile, query, &(struct pprof_options){.thread_labels = true, .origin_labels = !profile->folded},
                     &gzipped, NULL));
    fwrite(gzipped.bytes, gzipped.length, 1, out);
    return NULL;
}
