#include "userspace/tools/stat/result_file.h"

#include "base/decode.h"
#include "userspace/formats/json.h"
#include "userspace/system/proc.h"
#include "userspace/tools/stat/delimited.h"
#include "userspace/tools/stat/numbers.h"

#include <errno.h>
#include <sys/stat.h>

#define JSON_SPACE " \t\r\n"

enum {
    RECOGNISE_BYTES = 64 << 10,
};

/* A name in a row of text may begin with '[' too, but hardly with two. */
static bool is_json(const char *text)
{
    text += strspn(text, JSON_SPACE);
    return *text == '[' && strchr("[]", text[1 + strspn(text + 1, JSON_SPACE)]);
}

bool result_file_recognise(const char *path)
{
    SCOPED_BUFFER struct buffer start = {0};
    SCOPED_BUFFER struct buffer text = {0};
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode) || !proc_read_path(path, RECOGNISE_BYTES, &start))
        return false;
    /* Half a character at the cut would make all of the start read as Windows-1252. */
    if (start.length == RECOGNISE_BYTES)
        while (start.length && start.bytes[start.length - 1] >= 0x80)
            start.length--;
    SCOPED_ERROR struct error *binary = decode_text(start.bytes, start.length, &text);
    return !binary && (is_json((char *)text.bytes) || delimited_recognise((char *)text.bytes, text.length));
}

static struct error *add_pair(const json_t *pair, struct results *results)
{
    const json_t *label = json_array_get(pair, 0), *value = json_array_get(pair, 1);
    SCOPED_VEC VEC(const char *) parts = {0};
    while (json_is_string(json_array_get(label, parts.count)))
        VEC_PUSH(&parts, json_string_value(json_array_get(label, parts.count)));
    if (json_array_size(pair) != 2 || !parts.count || parts.count != json_array_size(label) || !json_is_number(value))
        return error_create(ERROR_DAMAGED, "expected a list of names and a number, as in [[\"prog\", \"run\", "
                                           "\"perf\", \"cycles\"], 5]");
    return results_add(results, parts.items, parts.count, json_number_value(value));
}

static struct error *parse_json(const struct buffer *text, struct results *results)
{
    json_error_t fault;
    json_auto_t *pairs = json_loadb((char *)text->bytes, text->length, JSON_DECODE_INT_AS_REAL, &fault);
    if (!pairs)
        return error_create(ERROR_DAMAGED, "line %d: bad JSON: %s", fault.line, fault.text);
    for (size_t i = 0; i < json_array_size(pairs); i++)
        TRY(error_prefix(add_pair(json_array_get(pairs, i), results), "entry %zu", i + 1));
    return NULL;
}

struct error *result_file_parse(const void *bytes, size_t length, const struct warnings *warnings,
                                struct results *results, bool *has_extras)
{
    SCOPED_BUFFER struct buffer text = {0};
    *has_extras = false;
    results->from_file = true;
    if (length > RESULT_FILE_MAX_BYTES)
        return error_create(ERROR_LIMIT, "a result file may hold at most %d MiB; split it",
                            RESULT_FILE_MAX_BYTES >> 20);
    TRY(decode_text(bytes, length, &text));
    const char *start = (char *)text.bytes;
    if (!start[strspn(start, JSON_SPACE)])
        return NULL;
    return is_json(start) ? parse_json(&text, results)
                          : delimited_parse(start, text.length, warnings, results, has_extras);
}

struct file_warnings {
    const char *path;
    const struct warnings *warnings;
};

static void warn_with_path(void *context, const char *message)
{
    const struct file_warnings *file = context;
    warnings_add(file->warnings, "%s: %s", file->path, message);
}

struct error *result_file_read(const char *path, const struct warnings *warnings, struct results *results,
                               bool *has_extras)
{
    SCOPED_BUFFER struct buffer contents = {0};
    if (!proc_read_path(path, RESULT_FILE_MAX_BYTES + 1, &contents))
        return error_from_errno(errno, "cannot read %s", path);
    const struct warnings named = {warn_with_path, &(struct file_warnings){path, warnings}};
    return error_prefix(result_file_parse(contents.bytes, contents.length, &named, results, has_extras), "%s", path);
}

struct error *result_file_load(const char *path, const struct warnings *warnings, struct results *results)
{
    bool has_extras;
    return result_file_read(path, warnings, results, &has_extras);
}

/* A pair on each line, so that the file is quick to write and easy to search. */
static void write_json(const struct results *results, FILE *out)
{
    fputs("[", out);
    VEC_FOR_EACH (row, &results->rows) {
        SCOPED_FREE char *copy = xstrdup(row->label);
        json_t *label = json_array();
        for (char *rest = copy, *part; (part = strsep(&rest, LABEL_SEPARATOR));)
            json_array_append_new(label, json_string(part));
        fputs(row == results->rows.items ? "\n  [" : ",\n  [", out);
        json_put(label, JSON_LAYOUT_LINE, out);
        fprintf(out, ", %s]", number_format(row->value).text);
    }
    fputs("\n]\n", out);
}

void result_file_write(const struct results *results, enum result_format format, FILE *out)
{
    if (format == RESULT_JSON)
        write_json(results, out);
    else if (format == RESULT_CSV)
        delimited_write_csv(results, out);
    else
        delimited_write_tsv(results, out);
}
