#include "userspace/source/text.h"

#include "base/text.h"

#include <iconv.h>

/* Appends the bytes as UTF-8, unless they are not valid in `encoding`. */
static bool convert(const char *encoding, const uint8_t *bytes, size_t length, struct buffer *utf8)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return false;
    size_t room = 2 * length, left = room;
    char *input = (char *)bytes, *output = (char *)buffer_reserve(utf8, room + 1);
    bool valid = iconv(converter, &input, &length, &output, &left) != (size_t)-1;
    iconv_close(converter);
    if (valid)
        utf8->length += room - left;
    return valid;
}

/* How many bytes the character at `bytes` has, or 0 if they are not shaped like UTF-8. */
static size_t utf8_length(const uint8_t *bytes, size_t left)
{
    size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xc2 ? 0 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (length > left || bytes[0] > 0xf4)
        return 0;
    for (size_t i = 1; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* GHC lets a Latin-1 comment stand in a UTF-8 file, so the choice is made for each character. */
static void append_line(struct buffer *storage, const uint8_t *bytes, size_t length)
{
    size_t start = storage->length, column = 0, i = 0;
    while (i < length && storage->length - start < SOURCE_MAX_LINE_BYTES) {
        size_t taken = utf8_length(bytes + i, length - i), columns = 1;
        if (bytes[i] == '\t') {
            columns = SOURCE_TAB_COLUMNS - column % SOURCE_TAB_COLUMNS;
            buffer_append(storage, "        ", columns);
        } else if (!bytes[i] || bytes[i] == '\f') {
            buffer_append(storage, bytes[i] ? " " : "?", 1);
        } else if (taken) {
            buffer_append(storage, bytes + i, taken);
        } else {
            buffer_append(storage, (uint8_t[]){0xc0 | bytes[i] >> 6, 0x80 | (bytes[i] & 0x3f)}, 2);
        }
        column += columns;
        i += taken ? taken : 1;
    }
    buffer_append_string(storage, i < length ? "..." : "");
    text_clean((char *)storage->bytes + start);
}

static size_t split_lines(struct buffer *storage, const uint8_t *bytes, size_t length)
{
    /* A lone CR ends no line for the compiler, unless the file has nothing else. */
    int ending = memchr(bytes, '\n', length) ? '\n' : '\r';
    size_t count = 0;
    for (size_t start = 0; start < length; count++) {
        const uint8_t *found = memchr(bytes + start, ending, length - start);
        size_t end = found ? (size_t)(found - bytes) : length, next = end + 1;
        while (end > start && bytes[end - 1] == '\r')
            end--;
        append_line(storage, bytes + start, end - start);
        start = next;
    }
    return count;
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

void source_text_init(struct source_text *text, const uint8_t *bytes, size_t length, bool literate)
{
    *text = (struct source_text){0};
    SCOPED_BUFFER struct buffer utf8 = {0};
    bool wide = length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
    if (wide && convert("UTF-16", bytes, length, &utf8)) {
        bytes = utf8.bytes;
        length = utf8.length;
    } else if (length >= 3 && !memcmp(bytes, "\xef\xbb\xbf", 3)) {
        bytes += 3;
        length -= 3;
    }
    size_t count = length ? split_lines(&text->storage, bytes, length) : 0;
    const char *next = (const char *)text->storage.bytes;
    for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
        VEC_PUSH(&text->lines, (struct source_line){.text = next});
    if (literate)
        mark_prose(text);
}

void source_text_deinit(struct source_text *text)
{
    VEC_DEINIT(&text->lines);
    buffer_deinit(&text->storage);
}
