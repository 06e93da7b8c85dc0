#include "userspace/formats/json.h"

#include "userspace/model/words.h"

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, (uint64_t)INT64_MAX));
}

json_t *json_seconds(uint64_t ns)
{
    return json_real((double)ns / 1e9);
}

json_t *json_fraction(double part, double whole)
{
    return whole > 0 ? json_real(part / whole) : json_null();
}

json_t *json_known_text(const char *text)
{
    return *text ? json_string(text) : json_null();
}

json_t *json_if(bool measured, json_t *value)
{
    if (measured)
        return value;
    json_decref(value);
    return json_null();
}

json_t *json_frame(const struct view_frame *frame)
{
    static const struct {
        enum name_flag flag;
        const char *key;
    } flag_keys[] = {{NAME_GUESS, "guess"}, {NAME_UNNAMED, "unnamed"}, {NAME_PLUGIN, "plugin"}};
    json_t *flags = json_array();
    for (size_t i = 0; i < ARRAY_LENGTH(flag_keys); i++)
        if (frame->flags & flag_keys[i].flag)
            json_array_append_new(flags, json_string(flag_keys[i].key));
    return json_pack("{ss so so so so ss so}", "name", frame->name, "package", json_known_text(frame->package),
                     "module", json_known_text(frame->module), "file", json_known_text(frame->file), "line",
                     json_if(frame->line, json_count(frame->line)), "kind", name_kind_words[frame->kind].key, "flags",
                     flags);
}

void json_put(json_t *value, enum json_layout layout, FILE *out)
{
    static const size_t flags[] = {
        [JSON_LAYOUT_INDENTED] = JSON_INDENT(2), [JSON_LAYOUT_LINE] = 0, [JSON_LAYOUT_COMPACT] = JSON_COMPACT};
    json_dumpf(value, out, flags[layout] | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

struct error *json_print(json_t *document, FILE *out)
{
    if (!document)
        return error_create(ERROR_FAILURE, "cannot build the JSON document");
    json_put(document, JSON_LAYOUT_INDENTED, out);
    fputc('\n', out);
    return NULL;
}
