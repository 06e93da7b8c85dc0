#include "userspace/tools/daemon/push_requests.h"

#include "userspace/formats/pprof.h"
#include "userspace/profile/origin.h"

#include <inttypes.h>
#include <push.pb-c.h>

struct ordered_sample {
    uint64_t series, time_ns;
    uint32_t index;
};

struct push_series {
    const struct profile *profile;
    enum event event;
    struct origin origin;
    uint64_t previous_ns;
    push_request_list *requests;
};

/* The server expects a UUID. A retry has the same one. */
static char *request_id(const struct push_series *series, uint64_t time_ns)
{
    uint64_t hash = series->origin.hash + series->event;
    return xasprintf("%08" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%04" PRIx64 "-%012" PRIx64, time_ns >> 32,
                     time_ns >> 16 & 0xffff, time_ns & 0xffff, hash >> 48, hash << 16 >> 16);
}

static void wrap(const struct push_series *series, const struct buffer *gzipped, struct push_request *request)
{
    /* Without __delta__=false the server would take allocation for a running total. */
    struct recording_label pairs[ORIGIN_MAX_LABELS + 2] = {{"__name__", event_kinds[series->event].series},
                                                           {"__delta__", "false"}};
    memcpy(pairs + 2, series->origin.labels, series->origin.count * sizeof(*pairs));
    Push__Label labels[ARRAY_LENGTH(pairs)], *pointers[ARRAY_LENGTH(pairs)];
    Push__Series message = PUSH__SERIES__INIT;
    for (message.labels = pointers; message.n_labels < series->origin.count + 2; message.n_labels++) {
        Push__Label *label = pointers[message.n_labels] = &labels[message.n_labels];
        push__label__init(label);
        label->name = (char *)pairs[message.n_labels].key;
        label->value = (char *)pairs[message.n_labels].value;
    }
    SCOPED_FREE char *id = request_id(series, request->time_ns);
    Push__Sample sample = PUSH__SAMPLE__INIT;
    sample.gzipped_pprof = (ProtobufCBinaryData){gzipped->length, gzipped->bytes};
    sample.id = id;
    message.samples = &(Push__Sample *){&sample};
    message.n_samples = 1;
    Push__Request whole = PUSH__REQUEST__INIT;
    whole.series = &(Push__Series *){&message};
    whole.n_series = 1;
    uint8_t *bytes = buffer_reserve(&request->body, push__request__get_packed_size(&whole));
    request->body.length = push__request__pack(&whole, bytes);
}

/* `indices` are in time order. What is too large goes as two halves, and a single stack without its middle. */
static struct error *add_requests(struct push_series *series, const uint32_t *indices, size_t count)
{
    const struct profile *profile = series->profile;
    uint64_t first_ns = profile->samples.items[indices[0]].time_ns;
    struct push_request request = {.time_ns = MAX(first_ns, series->previous_ns + 1),
                                   .series = series->origin.hash + series->event,
                                   .plain_bytes = SIZE_MAX};
    SCOPED_BUFFER struct buffer gzipped = {0};
    struct pprof_options options = {.one_event = true,
                                    .max_depth = PUSH_MAX_DEPTH,
                                    .samples = indices,
                                    .sample_count = count,
                                    .time_ns = request.time_ns,
                                    .duration_ns = profile->samples.items[indices[count - 1]].time_ns - first_ns + 1};
    for (bool again = count <= PUSH_MAX_SAMPLES; again; options.max_depth /= 2) {
        gzipped.length = 0;
        TRY(pprof_encode(profile, &(struct query){.has_event = true, .event = series->event}, &options, &gzipped,
                         &request.plain_bytes));
        again = count == 1 && request.plain_bytes > PUSH_MAX_PLAIN_BYTES && options.max_depth > 3;
    }
    if (request.plain_bytes > PUSH_MAX_PLAIN_BYTES && count > 1)
        return add_requests(series, indices, count / 2) ?: add_requests(series, indices + count / 2, count - count / 2);
    wrap(series, &gzipped, &request);
    series->previous_ns = request.time_ns;
    VEC_PUSH(series->requests, request);
    return NULL;
}

static int by_series_and_time(const void *a, const void *b)
{
    const struct ordered_sample *left = a, *right = b;
    return COMPARE(left->series, right->series)   ?:
           COMPARE(left->time_ns, right->time_ns) ?:
                                                  COMPARE(left->index, right->index);
}

struct error *push_requests_make(const struct profile *profile, push_request_list *requests)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    SCOPED_MAP struct map hashes = {0};
    SCOPED_VEC VEC(struct ordered_sample) order = {0};
    struct push_series series = {.profile = profile, .requests = requests};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        bool added;
        uint64_t *hash = map_upsert(&hashes, sample->process, &added);
        if (added) {
            origin_of(profile, &profile->processes.items[sample->process], &strings, &series.origin);
            *hash = series.origin.hash;
        }
        VEC_PUSH(&order, (struct ordered_sample){*hash + sample->event, sample->time_ns, i});
    }
    VEC_SORT(&order, by_series_and_time);
    SCOPED_VEC VEC(uint32_t) indices = {0};
    for (size_t i = 0; i < order.count; i++) {
        VEC_PUSH(&indices, order.items[i].index);
        if (i + 1 < order.count && order.items[i + 1].series == order.items[i].series)
            continue;
        const struct profile_sample *sample = &profile->samples.items[indices.items[0]];
        series.event = sample->event;
        series.previous_ns = 0;
        origin_of(profile, &profile->processes.items[sample->process], &strings, &series.origin);
        TRY(add_requests(&series, indices.items, indices.count));
        indices.count = 0;
    }
    return NULL;
}

void push_requests_deinit(push_request_list *requests)
{
    VEC_FOR_EACH (request, requests)
        buffer_deinit(&request->body);
    VEC_DEINIT(requests);
}
