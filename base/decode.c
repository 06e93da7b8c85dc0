#include "base/decode.h"

#include <errno.h>
#include <string.h>
#include <uniconv.h>

#define BYTE_ORDER_MARK "\ufeff"

struct error *decode_text(const void *bytes, size_t length, struct buffer *text)
{
    if (length && memchr(bytes, 0, length))
        return error_create(ERROR_DAMAGED, "it is binary data or UTF-16; save text as UTF-8, as with "
                                           "'iconv -f UTF-16 -t UTF-8'");
    /* The NUL is converted too. Without it, a last letter in Latin-1 would be dropped as half of one in UTF-8. */
    text->length = 0;
    buffer_append(text, bytes, length);
    buffer_append(text, "", 1);
    size_t size = 0;
    SCOPED_FREE char *utf8 = (char *)u8_conv_from_encoding("autodetect_utf8", iconveh_error, (char *)text->bytes,
                                                           text->length, NULL, NULL, &size);
    if (!utf8)
        return error_from_errno(errno, "cannot convert it to UTF-8");
    /* Files that were joined have a mark at the start of each part. */
    text->length = 0;
    const char *rest = utf8;
    for (const char *mark; (mark = strstr(rest, BYTE_ORDER_MARK)); rest = mark + strlen(BYTE_ORDER_MARK))
        buffer_append(text, rest, (size_t)(mark - rest));
    buffer_append_string(text, rest);
    text->length--;
    return NULL;
}
