#include "userspace/heap/annotation.h"

#include "base/text.h"

static bool is_named(const char *description, const char *name)
{
    size_t length = strlen(description), name_length = strlen(name);
    return length > name_length && description[length - name_length - 1] == '.' &&
           !strcmp(description + length - name_length, name);
}

/* The last pointer field of a constructor of this name, or 0. Dictionaries and source locations come before it. */
static uint64_t last_field_of(struct remote *remote, uint64_t pointer, const char *name)
{
    char description[REMOTE_DESCRIPTION_BYTES];
    uint64_t object = remote_constructor(remote, pointer, description), field;
    uint32_t pointers = remote_table_of(remote, object).layout;
    return is_named(description, name) && pointers && remote_field(remote, object, pointers - 1, &field) ? field : 0;
}

static void append_character(struct buffer *text, uint64_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (!code || code > 0x10ffff)
        code = '?';
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_printf(text, "%c", leads[more] | (int)(code >> 6 * more));
    while (more--)
        buffer_printf(text, "%c", 0x80 | (int)(code >> 6 * more & 0x3f));
}

char *annotation_text(struct remote *remote, uint64_t annotation)
{
    uint64_t list = last_field_of(remote, last_field_of(remote, annotation, "SomeStackAnnotation"), "StringAnnotation");
    struct buffer text = {0};
    char description[REMOTE_DESCRIPTION_BYTES] = "";
    for (int i = 0; i < ANNOTATION_MAX_CHARS; i++) {
        uint64_t cell = remote_constructor(remote, list, description), head, code;
        if (!is_named(description, ":") || !remote_field(remote, cell, 0, &head) ||
            !remote_field(remote, cell, 1, &list) || !(head = remote_constructor(remote, head, description)) ||
            !is_named(description, "C#") || !remote_field(remote, head, 0, &code))
            break;
        append_character(&text, code);
    }
    if (text.bytes && !(remote_constructor(remote, list, description) && is_named(description, "[]")))
        buffer_printf(&text, "...");
    return text.bytes ? text_clean((char *)text.bytes) : NULL;
}
