/*
 * The one way to read outside bytes: every read checks the length. A read that fails returns false and leaves the
 * position alone, so that cursor_error can name the failing offset. Integers are little-endian.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *bytes;
    size_t length, position;
};

static inline struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.bytes = bytes, .length = length};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->length - cursor->position;
}

MUST_CHECK static inline bool cursor_seek(struct cursor *cursor, uint64_t position)
{
    if (position > cursor->length)
        return false;
    cursor->position = position;
    return true;
}

/* Steps over `length` bytes and gives their address. */
MUST_CHECK static inline bool cursor_take(struct cursor *cursor, uint64_t length, const uint8_t **bytes)
{
    if (length > cursor_left(cursor) || !cursor->bytes)
        return false;
    *bytes = cursor->bytes + cursor->position;
    cursor->position += length;
    return true;
}

MUST_CHECK static inline bool cursor_read(struct cursor *cursor, size_t length, void *into)
{
    const uint8_t *bytes;
    if (!cursor_take(cursor, length, &bytes))
        return false;
    memcpy(into, bytes, length);
    return true;
}

/* Fills the integer or plain struct that `into` points at. */
#define CURSOR_READ(cursor, into) cursor_read(cursor, sizeof(*(into)), into)

/* Unsigned LEB128. */
MUST_CHECK static inline bool cursor_varint(struct cursor *cursor, uint64_t *value)
{
    uint64_t result = 0;
    for (size_t i = 0; i < 10 && i < cursor_left(cursor); i++) {
        uint8_t byte = cursor->bytes[cursor->position + i];
        result |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            cursor->position += i + 1;
            *value = result;
            return true;
        }
    }
    return false;
}

/* A NUL-terminated string, in place. */
MUST_CHECK static inline bool cursor_string(struct cursor *cursor, const char **text)
{
    const uint8_t *end = cursor_left(cursor) ? memchr(cursor->bytes + cursor->position, 0, cursor_left(cursor)) : NULL;
    if (!end)
        return false;
    *text = (const char *)cursor->bytes + cursor->position;
    cursor->position = (size_t)(end - cursor->bytes) + 1;
    return true;
}

MUST_CHECK static inline struct error *cursor_error(const struct cursor *cursor, const char *what)
{
    return error_create(ERROR_DAMAGED, "bad %s at byte %zu of %zu", what, cursor->position, cursor->length);
}
