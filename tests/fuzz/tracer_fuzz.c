/* A heap, its static data and its roots. Two bytes spell each word, so that most words are tables or pointers. */
#include "tests/unit/built_image.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

enum {
    TABLES = 256,
    BLOCKS = 4,
    HEADER_WORDS = 16,
    STATIC_WORDS = 32,
};

static uint64_t tables[TABLES], static_words;

static void build_tables(void)
{
    static const char *const names[] = {"p:GHC.Types.:", "p:GHC.Types.C#", "p:Data.Text.Internal.Text",
                                        "p:GHC.ForeignPtr.PlainPtr"};
    static const uint64_t layouts[] = {1, 2 | 1ULL << 32, 4, 1ULL << 32};
    static_words = built.next_static;
    built.next_static += STATIC_WORDS * sizeof(uint64_t);
    for (unsigned i = 0; i < TABLES; i++)
        tables[i] = built_table(1 + i % 64, layouts[i / 64], names[(i + i / 64) % 4],
                                i % 3 ? 0 : static_words + i % STATIC_WORDS * 8ULL);
}

static uint64_t word_of(const uint8_t *pair)
{
    uint64_t value = pair[1], block = pair[0] >> 3 & 7, tag = pair[0] >> 6;
    switch (pair[0] & 7) {
    case 0 ... 1:
        return tables[value];
    case 2 ... 3:
        return BUILT_OBJECTS + value * 8 + tag;
    case 4:
        return BUILT_OBJECTS + block * RTS_BLOCK_BYTES - value * 8;
    case 5:
        return static_words + value % STATIC_WORDS * 8 + tag;
    case 6:
        return value;
    default:
        return (value << (pair[0] >> 3) * 2) - (value == 255);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    size_t count = MIN(length / 2, (size_t)BLOCKS * RTS_BLOCK_BYTES / 8);
    if (count < HEADER_WORDS + STATIC_WORDS)
        return 0;
    built_reset(BLOCKS);
    build_tables();
    uint64_t header[HEADER_WORDS];
    for (size_t i = 0; i < count; i++)
        *(i < HEADER_WORDS                  ? &header[i]
          : i < HEADER_WORDS + STATIC_WORDS ? built_word(static_words) + (i - HEADER_WORDS)
                                            : built_word(BUILT_OBJECTS) + (i - HEADER_WORDS - STATIC_WORDS)) =
            word_of(bytes + 2 * i);
    for (uint64_t i = 0; i < BLOCKS; i++)
        built_group(BUILT_OBJECTS + i * RTS_BLOCK_BYTES, bytes[2 * i] == 255 ? (uint32_t)header[i] : 1,
                    (uint16_t)(bytes[2 * i + 1] % 8 | bytes[2 * i + 1] / 64 << 9));
    SCOPED(heap_roots_deinit)
    struct heap_roots roots = {.variables_start = static_words, .variables_end = static_words + 64};
    for (size_t i = 0; i < 2; i++) {
        VEC_PUSH(&roots.threads, header[4 + i]);
        VEC_PUSH(&roots.weak_lists, header[6 + i]);
        VEC_PUSH(&roots.stable_pointers, header[8 + i]);
    }
    if (header[10])
        VEC_PUSH(&roots.running,
                 (struct running_thread){header[10], header[11], header[12], header[13], {header[14], header[15]}});
    SCOPED(heap_image_deinit) struct heap_image image;
    struct heap_analysis *analysis = built_analysis();
    built_copy(&image);
    heap_analyse(&image, &roots, analysis);
    uint64_t on_paths = 0;
    for (uint32_t i = 1; i < analysis->path_count; i++)
        on_paths += analysis->paths[i].bytes;
    if (!heap_analysis_is_sound(analysis) || on_paths != analysis->live_bytes ||
        on_paths > heap_image_used_bytes(&image))
        abort();
    return 0;
}
