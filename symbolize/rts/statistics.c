#include "symbolize/rts/statistics.h"

#include "bpf/layout.h"
#include "symbolize/rts/call_graph.h"
#include "symbolize/x86_64/constants.h"

typedef VEC(struct address_range) write_list;

static void keep_write(void *writes, struct address_range bytes)
{
    VEC_PUSH((write_list *)writes, bytes);
}

static bool is_written(const write_list *writes, uint64_t start, uint64_t bytes)
{
    VEC_FOR_EACH (write, writes)
        if (write->start < start + bytes && write->end > start)
            return true;
    return false;
}

static bool fits(const write_list *writes, uint64_t address)
{
    static const uint16_t fields[] = {RTS_STATS_MAJOR_COLLECTIONS, RTS_STATS_PEAK_HEAP,   RTS_STATS_SUM_OF_MAJOR_LIVE,
                                      RTS_STATS_COLLECTOR_TIMES,   RTS_STATS_LATEST_LIVE, RTS_STATS_LATEST_GENERATION,
                                      RTS_STATS_LATEST_HEAP};
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        if (!is_written(writes, address + fields[i], 1))
            return false;
    return !is_written(writes, address + RTS_STATS_START_TIMES, RTS_STATS_COLLECTOR_TIMES - RTS_STATS_START_TIMES);
}

/* stat_endGC prints the line of +RTS -S. It writes the struct's first field, and most but not all of the others. */
uint64_t rts_find_statistics(const struct rts_code *code)
{
    uint32_t function = call_graph_find(code, "%9l");
    if (function == NO_FUNCTION)
        return 0;
    SCOPED_VEC write_list writes = {0};
    constants_each_variable_written(code->image, code->index.ranges.items[function], keep_write, &writes);
    uint64_t found = 0;
    VEC_FOR_EACH (write, &writes) {
        /* The first field is a count of 32 bits, which tells it from the words that follow. */
        if (write->end - write->start != sizeof(uint32_t) || write->start % 8 || !fits(&writes, write->start))
            continue;
        if (found && found != write->start)
            return 0;
        found = write->start;
    }
    return found;
}
