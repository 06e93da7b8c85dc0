#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>

/* The length of the printable character at `bytes`, or 0. */
static size_t printable_length(const unsigned char *bytes)
{
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (bytes[0] < 0x80)
        return bytes[0] >= 0x20 && bytes[0] != 0x7f;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool not_a_character = code == 0xfffe || code == 0xffff || code > 0x10ffff;
    return code < smallest[length] || surrogate || reorders || not_a_character ? 0 : length;
}

char *text_clean(char *text)
{
    for (unsigned char *next = (unsigned char *)text; *next;) {
        size_t length = printable_length(next);
        if (length)
            next += length;
        else
            *next++ = '?';
    }
    return text;
}
