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
    char description[CLOSURE_DESCRIPTION_BYTES];
    struct closure closure;
    uint64_t field;
    bool found = closure_read(remote, closure_constructor(remote, pointer, description), &closure) &&
                 is_named(description, name) && closure_pointer(remote, &closure, closure.pointer_count - 1, &field);
    return found ? field : 0;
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
    char description[CLOSURE_DESCRIPTION_BYTES] = "";
    for (int i = 0; i < ANNOTATION_MAX_CHARS; i++) {
        uint64_t cell = closure_constructor(remote, list, description), head, code;
        if (!is_named(description, ":") || !closure_field(remote, cell, 0, &head) ||
            !closure_field(remote, cell, 1, &list) || !(head = closure_constructor(remote, head, description)) ||
            !is_named(description, "C#") || !closure_field(remote, head, 0, &code))
            break;
        append_character(&text, code);
    }
    if (text.bytes && !(closure_constructor(remote, list, description) && is_named(description, "[]")))
        buffer_printf(&text, "...");
    return text.bytes ? text_clean((char *)text.bytes) : NULL;
}
