#include "base/sort.h"

#include "base/memory.h"
#include "base/scope.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    DIGIT_BITS = 10,
    DIGITS = 1 << DIGIT_BITS
};

static void distribute(const uint64_t *from, uint64_t *to, size_t count, size_t words, unsigned shift)
{
    size_t next[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        next[from[i * words] >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        size_t here = next[digit];
        next[digit] = total;
        total += here;
    }
    for (const uint64_t *item = from; item < from + count * words; item += words) {
        uint64_t *place = to + next[*item >> shift & (DIGITS - 1)]++ * words;
        for (size_t word = 0; word < words; word++)
            place[word] = item[word];
    }
}

void sort_by_key(void *items, size_t count, size_t item_bytes)
{
    uint64_t *from = items, differing = 0;
    size_t words = item_bytes / sizeof(*from);
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= from[i * words] ^ from[0];
        sorted &= from[(i - 1) * words] <= from[i * words];
    }
    if (sorted)
        return;
    SCOPED_FREE uint64_t *spare = xcalloc(count, item_bytes);
    uint64_t *to = spare;
    for (unsigned shift = (unsigned)__builtin_ctzll(differing); shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        distribute(from, to, count, words, shift);
        uint64_t *filled = to;
        to = from;
        from = filled;
    }
    if (from != items)
        memcpy(items, from, count * item_bytes);
}
