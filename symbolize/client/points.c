#include "symbolize/points.h"

#include "symbolize/client/client.h"

struct error *points_next_addresses(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                    uint64_t addresses[POINTS_BATCH], size_t *count)
{
    struct cursor reply = {0};
    TRY(symbolizer_call(symbolizer, file, REQUEST_LIST_POINTS, &address, sizeof(address), &reply));
    for (*count = 0; *count < POINTS_BATCH && CURSOR_READ(&reply, &addresses[*count]); address = addresses[(*count)++])
        if (addresses[*count] <= address)
            return symbolizer_reject_reply(symbolizer, file);
    return NULL;
}

struct error *points_describe(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses, size_t count,
                              struct strings *strings, struct described_point *points)
{
    struct cursor reply = {0};
    TRY(symbolizer_call(symbolizer, file, REQUEST_DESCRIBE_POINTS, addresses, count * sizeof(*addresses), &reply));
    for (size_t i = 0; i < count; i++)
        if (!wire_take_point(&reply, strings, &points[i]))
            return symbolizer_reject_reply(symbolizer, file);
    return NULL;
}
