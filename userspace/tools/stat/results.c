#include "userspace/tools/stat/results.h"

#include "base/buffer.h"
#include "base/text.h"

#include <math.h>
#include <uninorm.h>

/* Leaves room to multiply variances. */
#define LARGEST_VALUE 1e50

static char *trim(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = 0;
    return text;
}

static uint64_t name_hash(const char *program, const char *metric)
{
    return strings_hash(program, strlen(program)) * 31 + strings_hash(metric, strlen(metric));
}

/* Steps `key` past the series whose names only hash alike. */
static struct series *find_series(const struct results *results, const char *program, const char *metric, uint64_t *key)
{
    const uint64_t *index;
    for (*key = name_hash(program, metric); (index = map_find(&results->series_by_name, *key)); ++*key) {
        struct series *series = &results->series.items[*index];
        if (!strcmp(series->program, program) && !strcmp(series->metric, metric))
            return series;
    }
    return NULL;
}

const struct series *results_find(const struct results *results, const char *program, const char *metric)
{
    uint64_t key;
    return find_series(results, program, metric, &key);
}

/* Labels that differ only in the spaces around their parts, or in nofib's word for "rts", share a series. */
static uint32_t series_of_label(struct results *results, const char *label)
{
    size_t size = strlen(label) + 1;
    uint8_t *composed =
        results->from_file ? u8_normalize(UNINORM_NFC, (const uint8_t *)label, size, NULL, &size) : NULL;
    SCOPED_FREE char *copy = (char *)composed ?: xstrdup(label);
    SCOPED_BUFFER struct buffer path = {0};
    char *rest = copy;
    const char *program = strings_keep(&results->strings, trim(strsep(&rest, LABEL_SEPARATOR)));
    for (char *part; (part = strsep(&rest, LABEL_SEPARATOR));) {
        part = trim(part);
        buffer_printf(&path, "%s%s", strcmp(part, "rts stats") != 0 ? part : "rts", rest ? "//" : "");
    }
    const char *metric = strings_keep(&results->strings, (const char *)path.bytes);
    uint64_t key;
    const struct series *found = find_series(results, program, metric, &key);
    if (found)
        return (uint32_t)(found - results->series.items);
    bool added;
    map_upsert(&results->known_programs, (uintptr_t)program, &added);
    if (added)
        VEC_PUSH(&results->programs, program);
    *map_upsert(&results->series_by_name, key, NULL) = results->series.count;
    VEC_PUSH(&results->series, (struct series){.program = program, .metric = metric});
    return (uint32_t)results->series.count - 1;
}

static void add_row(struct results *results, const char *label, double value)
{
    bool added;
    label = strings_keep(&results->strings, label);
    uint64_t *index = map_upsert(&results->series_by_label, (uintptr_t)label, &added);
    if (added)
        *index = series_of_label(results, label);
    struct series *series = &results->series.items[*index];
    VEC_PUSH(&series->values, value);
    VEC_PUSH(&results->rows, (struct result_row){label, value, (uint32_t)*index, (uint32_t)series->values.count});
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " ")];
}

struct error *results_add(struct results *results, const char *const *parts, size_t part_count, double value)
{
    if (part_count < 2 || is_blank(parts[0]) || is_blank(parts[1]))
        return error_create(ERROR_DAMAGED,
                            "a label needs a program's name and a metric, as in prog//run//perf//cycles");
    if (!(fabs(value) <= LARGEST_VALUE))
        return error_create(ERROR_DAMAGED, "the value %g is out of range", value);
    char label[RESULTS_MAX_LABEL_BYTES + 1];
    size_t length = 0;
    for (size_t i = 0; i < part_count; i++) {
        size_t part_length = strlen(parts[i]);
        if (length + part_length > RESULTS_MAX_LABEL_BYTES)
            return error_create(ERROR_LIMIT, "a label is longer than %d bytes", RESULTS_MAX_LABEL_BYTES);
        text_clean(memcpy(label + length, parts[i], part_length + 1));
        length += part_length;
        label[length++] = i + 1 < part_count ? *LABEL_SEPARATOR : 0;
    }
    add_row(results, label, value);
    return NULL;
}

struct error *results_add_joined(struct results *results, const char *label, double value)
{
    SCOPED_FREE char *copy = xstrndup(label, 2 * RESULTS_MAX_LABEL_BYTES + 4);
    SCOPED_VEC VEC(const char *) parts = {0};
    VEC_PUSH(&parts, copy);
    for (char *next = copy; (next = strstr(next, "//")); next += 2) {
        *next = 0;
        VEC_PUSH(&parts, next + 2);
    }
    return results_add(results, parts.items, parts.count, value);
}

void results_copy_rows(struct results *into, const struct results *from, size_t first_row)
{
    for (size_t i = first_row; i < from->rows.count; i++)
        add_row(into, from->rows.items[i].label, from->rows.items[i].value);
}

void results_deinit(struct results *results)
{
    VEC_FOR_EACH (series, &results->series)
        VEC_DEINIT(&series->values);
    VEC_DEINIT(&results->series);
    VEC_DEINIT(&results->rows);
    VEC_DEINIT(&results->programs);
    map_deinit(&results->series_by_name);
    map_deinit(&results->series_by_label);
    map_deinit(&results->known_programs);
    strings_deinit(&results->strings);
}

char *result_row_joined(const struct result_row *row)
{
    char *joined = xcalloc(2, strlen(row->label) + 1), *next = joined;
    for (const char *from = row->label; *from; from++) {
        if (*from == *LABEL_SEPARATOR)
            next = stpcpy(next, "//");
        else
            *next++ = *from;
    }
    return joined;
}

const char *series_in_phase(const struct series *series, const char *phase)
{
    size_t length = strlen(phase);
    if (strncmp(series->metric, phase, length) != 0 || strncmp(series->metric + length, "//", 2) != 0)
        return NULL;
    return series->metric + length + 2;
}
