#include "userspace/sources/vitals/gauge.h"

enum {
    SEARCH_MARGIN_BYTES = 64 << 10, /* the runtime's variables lie together, and are smaller than this */
    MAX_ARRAYS = 16,
    MAX_GENERATIONS = 16,
    MAX_GENERATION_BYTES = 1024,
    MAX_CAPABILITY_BYTES = 2048,
    LOWEST_POINTER = 0x10000,
    ADDRESS_BITS = 47,
};

void gauge_init(struct gauge *gauge, struct memory_reader memory, const struct file_info *file, uint64_t load_bias)
{
    const struct rts_info *rts = &file->rts;
    uint16_t total_offset = rts->layout.cap_total_allocated;
    bool has_sparks = rts->threaded && total_offset < MAX_CAPABILITY_BYTES - 2 * RTS_TOTAL_TO_SPARK_COUNTERS;
    *gauge = (struct gauge){.memory = memory,
                            .statistics = rts->statistics_address ? rts->statistics_address + load_bias : 0,
                            .total_offset = has_sparks ? total_offset : 0};
    uint64_t anchor = rts->statistics_address ?: rts->main_capability_address;
    for (const struct file_segment *segment = file->segments; segment < file->segments + file->segment_count;
         segment++) {
        uint64_t start = segment->address, end = start + segment->memory_bytes;
        if (segment->executable && rts->return_to_sched_address - start < segment->memory_bytes) {
            gauge->code_start = load_bias + start;
            gauge->code_end = load_bias + end;
        }
        uint64_t zeroed = start + segment->file_bytes;
        if (segment->writable && anchor >= zeroed && anchor < end) {
            gauge->variables_start = (load_bias + anchor - MIN(anchor - zeroed, SEARCH_MARGIN_BYTES)) & ~7ULL;
            gauge->variables_end = (load_bias + anchor + MIN(end - anchor, SEARCH_MARGIN_BYTES)) & ~7ULL;
        }
    }
}

void gauge_deinit(struct gauge *gauge)
{
    VEC_DEINIT(&gauge->arrays);
}

static bool read_bytes(const struct gauge *gauge, uint64_t address, size_t length, void *into)
{
    return address >= LOWEST_POINTER && !(address >> ADDRESS_BITS) && address % sizeof(uint32_t) == 0 &&
           gauge->memory.read(gauge->memory.context, address, length, into);
}

static uint64_t word_at(const struct gauge *gauge, uint64_t address)
{
    uint64_t word;
    return read_bytes(gauge, address, sizeof(word), &word) ? word : 0;
}

static uint64_t field_of(const uint8_t *copy, size_t offset, size_t bytes)
{
    uint64_t value = 0;
    memcpy(&value, copy + offset, bytes);
    return value;
}

static bool is_code(const struct gauge *gauge, uint64_t address)
{
    return address >= gauge->code_start && address < gauge->code_end;
}

/* A capability starts with the addresses of the runtime's routines for failed heap checks, and knows its number. */
static bool copy_capability(const struct gauge *gauge, uint64_t address, uint32_t number,
                            uint8_t copy[MAX_CAPABILITY_BYTES])
{
    size_t bytes = MAX((size_t)RTS_CAP_SUSPENDED_CALLS,
                       gauge->total_offset + RTS_TOTAL_TO_SPARK_COUNTERS + SPARK_FATE_COUNT * sizeof(uint64_t));
    return read_bytes(gauge, address, bytes, copy) && is_code(gauge, field_of(copy, RTS_CAP_GC_THUNK, 8)) &&
           is_code(gauge, field_of(copy, RTS_CAP_GC_FUNCTION, 8)) && field_of(copy, RTS_CAP_NUMBER, 4) == number &&
           field_of(copy, RTS_CAP_CURRENT_NURSERY, 8);
}

/* Other variables lead to the first capability too, and cannot be told from the array until there is a second. */
static void find_arrays(struct gauge *gauge)
{
    size_t count = (gauge->variables_end - gauge->variables_start) / sizeof(uint64_t);
    SCOPED_FREE uint64_t *words = xcalloc(count + 1, sizeof(*words));
    if (!read_bytes(gauge, gauge->variables_start, count * sizeof(*words), words))
        return;
    uint8_t copy[MAX_CAPABILITY_BYTES];
    for (size_t i = 0; i < count && gauge->arrays.count < MAX_ARRAYS; i++) {
        uint64_t head[RTS_CAP_GC_THUNK / 8 + 1];
        if (is_code(gauge, words[i]) || !read_bytes(gauge, words[i], sizeof(head), head))
            continue;
        bool is_pointer = !is_code(gauge, head[RTS_CAP_GC_THUNK / 8]);
        if (copy_capability(gauge, is_pointer ? head[0] : words[i], 0, copy))
            VEC_PUSH(&gauge->arrays,
                     (struct capability_array){gauge->variables_start + i * sizeof(*words), is_pointer});
    }
}

static void add_sparks(const struct gauge *gauge, const uint8_t *capability, struct gauge_reading *reading)
{
    int64_t pool[RTS_POOL_BOTTOM / 8 + 1];
    if (!gauge->total_offset ||
        !read_bytes(gauge, field_of(capability, gauge->total_offset + RTS_TOTAL_TO_SPARK_POOL, 8), sizeof(pool), pool))
        return;
    /* The fields are private, so the pool vouches for the counters beside it. */
    uint64_t size = (uint64_t)pool[RTS_POOL_SIZE / 8];
    if (!size || (uint64_t)pool[RTS_POOL_MASK / 8] != size - 1)
        return;
    uint64_t waiting = (uint64_t)pool[RTS_POOL_BOTTOM / 8] - (uint64_t)pool[RTS_POOL_TOP / 8];
    reading->sparks += waiting <= size ? waiting : 0;
    for (enum spark_fate fate = 0; fate < SPARK_FATE_COUNT; fate++)
        reading->sparks_by_fate[fate] +=
            field_of(capability, gauge->total_offset + RTS_TOTAL_TO_SPARK_COUNTERS + fate * sizeof(uint64_t), 8);
}

/* Gives the length of the array. */
static uint32_t read_array(struct gauge *gauge, struct capability_array array, struct gauge_reading *reading)
{
    uint64_t first = array.is_pointer ? word_at(gauge, array.address) : array.address;
    uint8_t copy[MAX_CAPABILITY_BYTES];
    uint32_t count = 0;
    for (; count < VITALS_MAX_CAPABILITIES &&
           copy_capability(gauge, word_at(gauge, first + count * sizeof(uint64_t)), count, copy);
         count++) {
        reading->capability_count += !copy[RTS_CAP_DISABLED];
        reading->running_threads += field_of(copy, RTS_CAP_CURRENT_TSO, 8) != 0;
        reading->runnable_threads += field_of(copy, RTS_CAP_RUN_QUEUE_LENGTH, 4);
        add_sparks(gauge, copy, reading);
        if (!gauge->youngest_generation)
            gauge->youngest_generation =
                word_at(gauge, field_of(copy, RTS_CAP_CURRENT_NURSERY, 8) + RTS_DESCRIPTOR_GENERATION);
    }
    return count;
}

static void read_capabilities(struct gauge *gauge, struct gauge_reading *reading)
{
    /* The runtime may have yet to start, or may have ended; the search thins out. */
    if (!gauge->arrays.count) {
        uint64_t tries = ++gauge->reads_without_arrays;
        if (!(tries & (tries - 1)) || tries % 64 == 0)
            find_arrays(gauge);
    }
    uint32_t longest = 0;
    struct capability_array best = {0};
    VEC_FOR_EACH (array, &gauge->arrays) {
        struct gauge_reading tried = {0};
        uint32_t length = read_array(gauge, *array, &tried);
        if (length <= longest)
            continue;
        longest = length;
        best = *array;
        *reading = tried;
    }
    if (longest > 1)
        gauge->arrays.items[0] = best;
    if (longest != 1)
        gauge->arrays.count = longest > 1;
}

/* Each generation leads to the next, and the oldest to itself. An ending runtime frees them. */
static bool read_generations(const struct gauge *gauge, struct collector_counts *counts)
{
    uint64_t address = gauge->youngest_generation;
    uint8_t copy[RTS_GENERATION_PARALLEL_COLLECTIONS + sizeof(uint32_t)];
    for (uint32_t i = 0; i < MAX_GENERATIONS && read_bytes(gauge, address, sizeof(copy), copy); i++) {
        uint64_t next = field_of(copy, RTS_GENERATION_NEXT, 8);
        if (field_of(copy, 0, 4) != i || next - address > MAX_GENERATION_BYTES)
            break;
        uint32_t counted = MIN(i, (uint32_t)COUNTED_GENERATIONS - 1);
        counts->collections[counted] += (uint32_t)field_of(copy, RTS_GENERATION_COLLECTIONS, 4);
        counts->parallel_collections += (uint32_t)field_of(copy, RTS_GENERATION_PARALLEL_COLLECTIONS, 4);
        if (next == address) {
            counts->generation_count = counted + 1;
            return true;
        }
        address = next;
    }
    return false;
}

/* A collection that ends during one read could give half of its figures. */
static bool read_statistics(const struct gauge *gauge, struct collector_counts *counts)
{
    __u64 again[ARRAY_LENGTH(counts->statistics)];
    return read_bytes(gauge, gauge->statistics, sizeof(again), counts->statistics) &&
           read_bytes(gauge, gauge->statistics, sizeof(again), again) &&
           !memcmp(again, counts->statistics, sizeof(again));
}

void gauge_read(struct gauge *gauge, struct gauge_reading *reading)
{
    *reading = (struct gauge_reading){0};
    read_capabilities(gauge, reading);
    if (!read_generations(gauge, &reading->collector)) {
        reading->collector = (struct collector_counts){0};
        gauge->youngest_generation = 0;
    }
    if (!read_statistics(gauge, &reading->collector))
        memset(reading->collector.statistics, 0, sizeof(reading->collector.statistics));
}
