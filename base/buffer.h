/* A growable run of bytes, written in the encodings that cursor.h reads. A zeroed buffer is empty. */
#pragma once

#include "base/scope.h"

#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *bytes;
    size_t length, capacity;
};

#define SCOPED_BUFFER SCOPED(buffer_deinit)

/* Room for `extra` more bytes, at the address returned. The length does not change. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t extra);
void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
/* The text and its NUL. NULL counts as "". */
void buffer_append_string(struct buffer *buffer, const char *text);
/* Appends text, and keeps a NUL after it that the length does not count. */
PRINTF_LIKE(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
void buffer_deinit(struct buffer *buffer);

/* Unsigned LEB128. */
static inline void buffer_append_varint(struct buffer *buffer, uint64_t value)
{
    if (buffer->capacity - buffer->length < 10)
        buffer_reserve(buffer, 10);
    for (; value >= 0x80; value >>= 7)
        buffer->bytes[buffer->length++] = (uint8_t)(value | 0x80);
    buffer->bytes[buffer->length++] = (uint8_t)value;
}
