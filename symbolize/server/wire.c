#include "symbolize/server/wire.h"

#include "base/text.h"

#define NAME_TEXTS(name)                                                                                               \
    {                                                                                                                  \
        &(name)->function, &(name)->raw, &(name)->package, &(name)->module, &(name)->type, &(name)->function_file,     \
            &(name)->source_file, &(name)->compile_directory, &(name)->inlined                                         \
    }

#define ENTRY_TEXTS(entry)                                                                                             \
    {                                                                                                                  \
        &(entry)->table_name, &(entry)->type, &(entry)->label, &(entry)->unit, &(entry)->module, &(entry)->file        \
    }

struct point_numbers {
    uint8_t table_type, in_code, has_entry;
};

/* Everything in a name but its strings. */
struct name_numbers {
    uint64_t procedure_address;
    uint32_t function_line, line, column, end_line, end_column;
    uint8_t kind, evidence, flags, closure_type;
};

void wire_put_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strnlen(text, WIRE_MAX_TEXT_BYTES));
    buffer_append(buffer, "", 1);
}

bool wire_take_text(struct cursor *cursor, struct strings *strings, const char **text)
{
    const char *sent;
    if (!cursor_string(cursor, &sent))
        return false;
    size_t length = strlen(sent);
    if (length > WIRE_MAX_TEXT_BYTES)
        return false;
    char copy[WIRE_MAX_TEXT_BYTES + 1];
    memcpy(copy, sent, length + 1);
    *text = strings_keep(strings, text_clean(copy));
    return true;
}

void wire_put_name(struct buffer *buffer, const struct name *name)
{
    const char *const *texts[] = NAME_TEXTS(name);
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        wire_put_text(buffer, *texts[i]);
    struct name_numbers numbers = {
        name->procedure_address, name->function_line, name->line,     name->column, name->end_line,
        name->end_column,        name->kind,          name->evidence, name->flags,  name->closure_type,
    };
    buffer_append(buffer, &numbers, sizeof(numbers));
}

bool wire_take_name(struct cursor *cursor, struct strings *strings, struct name *name)
{
    *name = NAME_EMPTY;
    const char **texts[] = NAME_TEXTS(name);
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        if (!wire_take_text(cursor, strings, texts[i]))
            return false;
    struct name_numbers numbers;
    if (!CURSOR_READ(cursor, &numbers) || numbers.kind > NAME_MARKER || numbers.evidence > EVIDENCE_CODE)
        return false;
    name->procedure_address = numbers.procedure_address;
    name->function_line = numbers.function_line;
    name->line = numbers.line;
    name->column = numbers.column;
    name->end_line = numbers.end_line;
    name->end_column = numbers.end_column;
    name->kind = numbers.kind;
    name->evidence = numbers.evidence;
    name->flags = numbers.flags;
    name->closure_type = numbers.closure_type;
    return true;
}

void wire_put_point(struct buffer *buffer, const struct described_point *point)
{
    wire_put_name(buffer, &point->name);
    struct point_numbers numbers = {point->table_type, point->in_code, point->has_entry};
    buffer_append(buffer, &numbers, sizeof(numbers));
    if (!point->has_entry)
        return;
    const char *const *texts[] = ENTRY_TEXTS(&point->entry);
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        wire_put_text(buffer, *texts[i]);
    buffer_append(buffer, &point->entry.span, sizeof(point->entry.span));
}

bool wire_take_point(struct cursor *cursor, struct strings *strings, struct described_point *point)
{
    struct point_numbers numbers;
    if (!wire_take_name(cursor, strings, &point->name) || !CURSOR_READ(cursor, &numbers))
        return false;
    point->table_type = numbers.table_type;
    point->in_code = numbers.in_code;
    point->has_entry = numbers.has_entry;
    const char **texts[] = ENTRY_TEXTS(&point->entry);
    for (size_t i = 0; point->has_entry && i < ARRAY_LENGTH(texts); i++)
        if (!wire_take_text(cursor, strings, texts[i]))
            return false;
    return !point->has_entry || CURSOR_READ(cursor, &point->entry.span);
}
