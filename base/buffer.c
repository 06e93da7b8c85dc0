#include "base/buffer.h"

#include "base/memory.h"

#include <string.h>

uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->bytes || buffer->capacity - buffer->length < extra) {
        buffer->capacity = MAX(buffer->length + extra, buffer->capacity * 2 + 64);
        buffer->bytes = xreallocarray(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->length;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    if (!length)
        return;
    memcpy(buffer_reserve(buffer, length), bytes, length);
    buffer->length += length;
}

void buffer_append_string(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text ? text : "", text ? strlen(text) + 1 : 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_append_string(buffer, text);
    buffer->length--;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
