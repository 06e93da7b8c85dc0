#include "base/decode.h"

#include <string.h>
#include <uniconv.h>
#include <unistr.h>

#define BYTE_ORDER_MARK "\ufeff"

static bool has_utf16_mark(const uint8_t *bytes, size_t length)
{
    return length >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2));
}

struct error *decode_text(const void *bytes, size_t length, struct buffer *text)
{
    /* No packaged detector tells these three apart in a short file, and a wrong guess would misspell names. */
    const char *encoding = has_utf16_mark(bytes, length) ? "UTF-16"
                           : u8_check(bytes, length)     ? "WINDOWS-1252"
                                                         : "UTF-8";
    size_t size = 0;
    SCOPED_FREE uint8_t *utf8 =
        u8_conv_from_encoding(encoding, iconveh_question_mark, length ? bytes : "", length, NULL, NULL, &size);
    if (!utf8)
        return error_create(ERROR_FAILURE, "cannot convert it from %s, which the static ghcprof never can; use iconv",
                            encoding);
    if (memchr(utf8, 0, size))
        return error_create(ERROR_DAMAGED,
                            "it is binary data, or UTF-16 without a byte order mark; save text as UTF-8");
    /* Files that were joined have a mark at the start of each part. */
    text->length = 0;
    const uint8_t *rest = utf8, *end = utf8 + size;
    for (const uint8_t *mark; (mark = memmem(rest, (size_t)(end - rest), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)));
         rest = mark + strlen(BYTE_ORDER_MARK))
        buffer_append(text, rest, (size_t)(mark - rest));
    buffer_append(text, rest, (size_t)(end - rest));
    *buffer_reserve(text, 1) = 0;
    return NULL;
}

struct error *decode_for_lines(struct buffer *file)
{
    return has_utf16_mark(file->bytes, file->length) ? decode_text(file->bytes, file->length, file) : NULL;
}
