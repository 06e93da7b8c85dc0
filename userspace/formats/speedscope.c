/* The samples are tens of millions of numbers, too many for a tree of JSON values, so only the texts go to jansson. */
#include "userspace/formats/speedscope.h"

#include "base/buffer.h"
#include "userspace/formats/json.h"

#include <inttypes.h>

struct timeline {
    VEC(const struct profile_sample *) samples;
    uint64_t weight;
};

typedef VEC(struct timeline) timelines;

/* A frame's id as it is printed, with a comma. */
struct json_number {
    char text[15];
    uint8_t length;
};

struct speedscope {
    FILE *out;
    struct view *view;
    uint64_t split_keys;
    VEC(struct json_number) numbers;
    struct buffer line;
};

static int compare_timelines(const void *a, const void *b)
{
    const struct timeline *first = a, *second = b;
    return COMPARE(second->weight, first->weight) ?: COMPARE(first->samples.items[0], second->samples.items[0]);
}

/* Heaviest first, as speedscope opens the first. */
static void gather_timelines(const struct speedscope *writer, timelines *all)
{
    SCOPED_MAP struct map numbers = {0};
    for (size_t i = 0; i < writer->view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(writer->view, i);
        uint64_t key[PROFILE_MAX_KEYS + 1];
        size_t length = 0;
        key[length++] = sample->process;
        for (uint32_t split = 0; split < writer->view->profile->keys.count; split++)
            if (writer->split_keys >> split & 1)
                key[length++] = view_key_value(writer->view, sample, split);
        uint64_t *number = map_upsert(&numbers, strings_hash(key, length * sizeof(*key)), NULL);
        if (!*number)
            *number = all->count + 1;
        VEC_RESIZE(all, MAX(all->count, *number));
        VEC_PUSH(&all->items[*number - 1].samples, sample);
        all->items[*number - 1].weight += sample->weight;
    }
    VEC_SORT(all, compare_timelines);
}

static json_t *timeline_name(struct speedscope *writer, const struct timeline *timeline)
{
    const struct profile *profile = writer->view->profile;
    if (profile->folded || !timeline->samples.count)
        return json_string("all");
    const struct profile_sample *sample = timeline->samples.items[0];
    SCOPED_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%s", profile->processes.items[sample->process].name);
    for (uint32_t split = 0; split < profile->keys.count; split++)
        if (split == SAMPLE_KEY_PID || writer->split_keys >> split & 1)
            buffer_printf(&name, " %s", view_split_name(writer->view, sample, split));
    return json_string((const char *)name.bytes);
}

static void put_stack(struct speedscope *writer, const struct profile_sample *sample)
{
    struct view_stack stack = view_stack(writer->view, sample);
    VEC_RESERVE(&writer->numbers, writer->view->frames.count);
    for (; writer->numbers.count < writer->view->frames.count; writer->numbers.count++) {
        struct json_number *number = &writer->numbers.items[writer->numbers.count];
        number->length = (uint8_t)snprintf(number->text, sizeof(number->text), "%u,", (uint32_t)writer->numbers.count);
    }
    uint8_t *start = buffer_reserve(&writer->line, (stack.depth + 1) * sizeof(struct json_number)), *next = start;
    *next++ = '[';
    for (uint32_t i = 0; i < stack.depth; i++) {
        const struct json_number *number = &writer->numbers.items[stack.frames[i]];
        memcpy(next, number, sizeof(*number));
        next += number->length;
    }
    next[-1] = ']';
    fwrite(start, (size_t)(next - start), 1, writer->out);
}

static void put_timeline(struct speedscope *writer, const struct timeline *timeline)
{
    FILE *out = writer->out;
    const char *unit = view_unit(writer->view);
    fputs("{\"type\":\"sampled\",\"name\":", out);
    json_put(timeline_name(writer, timeline), JSON_LAYOUT_COMPACT, out);
    fprintf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\n\"samples\":[",
            !strcmp(unit, "nanoseconds") || !strcmp(unit, "bytes") ? unit : "none", timeline->weight);
    for (size_t i = 0; i < timeline->samples.count; i++) {
        fputs(i ? ",\n" : "", out);
        put_stack(writer, timeline->samples.items[i]);
    }
    fputs("],\n\"weights\":[", out);
    for (size_t i = 0; i < timeline->samples.count; i++)
        fprintf(out, "%s%" PRIu64, i ? "," : "", timeline->samples.items[i]->weight);
    fputs("]}", out);
}

static void put_frames(const struct view *view, FILE *out)
{
    VEC_FOR_EACH (frame, &view->frames) {
        fputs(frame == view->frames.items ? "" : ",\n", out);
        json_put(json_pack("{ss ss* so*}", "name", frame->name, "file", *frame->file ? frame->file : NULL, "line",
                           frame->line ? json_count(frame->line) : NULL),
                 JSON_LAYOUT_COMPACT, out);
    }
}

struct error *speedscope_render(const struct profile *profile, const struct query *query, FILE *out)
{
    struct speedscope writer = {.out = out};
    struct query unsplit = *query;
    unsplit.split.count = 0;
    writer.split_keys = query_split_keys(query, profile) ?: 1U << SAMPLE_KEY_OS_THREAD;
    SCOPED(view_destroy_scoped) struct view *view = writer.view = view_create(profile, &unsplit);
    SCOPED_VEC timelines all = {0};
    gather_timelines(&writer, &all);
    /* speedscope cannot open a file without a profile. */
    VEC_RESIZE(&all, MAX(all.count, 1));

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\",\"exporter\":\"ghcprof@" GHCPROF_VERSION
          "\",\"activeProfileIndex\":0,\"name\":",
          out);
    json_put(json_string(query->show_arguments && *profile->command ? profile->command : "ghcprof"),
             JSON_LAYOUT_COMPACT, out);
    fputs(",\n\"profiles\":[", out);
    VEC_FOR_EACH (timeline, &all) {
        fputs(timeline == all.items ? "" : ",\n", out);
        put_timeline(&writer, timeline);
        VEC_DEINIT(&timeline->samples);
    }
    fputs("],\n\"shared\":{\"frames\":[", out);
    put_frames(view, out);
    fputs("]}}\n", out);
    VEC_DEINIT(&writer.numbers);
    buffer_deinit(&writer.line);
    return NULL;
}
