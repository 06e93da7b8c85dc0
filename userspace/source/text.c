#include "userspace/source/text.h"

#include "base/decode.h"
#include "base/text.h"

#include <unistr.h>

static void append_line(struct buffer *storage, const uint8_t *utf8)
{
    size_t start = storage->length, column = 0;
    while (*utf8 && storage->length - start < SOURCE_MAX_LINE_BYTES) {
        size_t taken = (size_t)u8_strmblen(utf8), columns = 1;
        if (*utf8 == '\t') {
            columns = SOURCE_TAB_COLUMNS - column % SOURCE_TAB_COLUMNS;
            buffer_append(storage, "        ", columns);
        } else if (*utf8 == '\f') {
            buffer_append(storage, " ", 1);
        } else {
            buffer_append(storage, utf8, taken);
        }
        column += columns;
        utf8 += taken;
    }
    buffer_append_string(storage, *utf8 ? "..." : "");
    text_clean((char *)storage->bytes + start);
}

static struct error *split_lines(struct buffer *storage, const uint8_t *bytes, size_t length)
{
    SCOPED_BUFFER struct buffer line = {0};
    /* A lone CR ends no line for the compiler, unless the file has nothing else. */
    int ending = length && memchr(bytes, '\n', length) ? '\n' : '\r';
    for (size_t start = 0; start < length;) {
        const uint8_t *found = memchr(bytes + start, ending, length - start);
        size_t end = found ? (size_t)(found - bytes) : length, next = end + 1;
        while (end > start && bytes[end - 1] == '\r')
            end--;
        /* GHC lets a Latin-1 comment stand in a UTF-8 file, and it must not spoil the other lines. */
        TRY(decode_text(bytes + start, end - start, &line));
        append_line(storage, line.bytes);
        start = next;
    }
    return NULL;
}

/* GHC lets a NUL stand in a comment, so a few must not cost the listing. Many stay, and have the file refused. */
static void replace_stray_nuls(struct buffer *file)
{
    size_t count = 0;
    for (size_t i = 0; i < file->length; i++)
        count += !file->bytes[i];
    for (size_t i = 0; count <= file->length / 4 && i < file->length; i++)
        file->bytes[i] = file->bytes[i] ?: '?';
}

static void mark_prose(struct source_text *text)
{
    bool in_block = false;
    VEC_FOR_EACH (line, &text->lines) {
        if (!strncmp(line->text, "\\end{code}", 10))
            in_block = false;
        line->prose = !in_block && line->text[0] != '>';
        if (!strncmp(line->text, "\\begin{code}", 12))
            in_block = true;
    }
}

struct error *source_text_init(struct source_text *text, const uint8_t *bytes, size_t length, bool literate)
{
    *text = (struct source_text){0};
    SCOPED_BUFFER struct buffer storage = {0};
    SCOPED_BUFFER struct buffer file = {0};
    buffer_append(&file, bytes, length);
    TRY(decode_for_lines(&file));
    replace_stray_nuls(&file);
    TRY(split_lines(&storage, file.bytes, file.length));
    text->storage = storage;
    storage = (struct buffer){0};
    for (size_t at = 0; at < text->storage.length; at += strlen((char *)text->storage.bytes + at) + 1)
        VEC_PUSH(&text->lines, (struct source_line){.text = (char *)text->storage.bytes + at});
    if (literate)
        mark_prose(text);
    return NULL;
}

void source_text_deinit(struct source_text *text)
{
    VEC_DEINIT(&text->lines);
    buffer_deinit(&text->storage);
}
