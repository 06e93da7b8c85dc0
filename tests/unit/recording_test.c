/* Recordings that are whole, cut, flipped or from the future. */
#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "userspace/profile/thinning.h"
#include "userspace/recording/wire.h"
#include "userspace/recording/writer.h"

enum {
    FLUSHES = 6,
    SAMPLES_A_FLUSH = 40,
    LOCATIONS = 9,
    MAX_DEPTH = 12
};

struct written {
    struct buffer bytes;
    size_t flush_ends[FLUSHES];
    uint32_t stacks[FLUSHES * SAMPLES_A_FLUSH][MAX_DEPTH + 1]; /* the depth, then the frames */
};

static struct error *keep(void *buffer, const uint8_t *bytes, size_t length, __attribute__((unused)) bool starts)
{
    buffer_append(buffer, bytes, length);
    return NULL;
}

static void begin_segment(struct recording_writer *writer)
{
    recording_begin_segment(writer, &(struct recording_segment){1, 1000, {5}, "", "", "", .label_count = 0});
    recording_add_process(writer, &(struct recording_process){7, 1, 1, "p", "", "", "", "", "", 0, false, true});
    for (int i = 0; i < LOCATIONS; i++) {
        struct recording_location location = {RECORDING_NONE, 0, NAME_EMPTY};
        location.name.function = (char[]){(char)('0' + i), 0};
        recording_add_location(writer, &location);
    }
}

static void write_recording(struct written *written, uint64_t seed)
{
    struct recording_writer *writer = recording_writer_create((struct recording_sink){keep, &written->bytes});
    for (size_t i = 0; i < ARRAY_LENGTH(written->stacks); i++) {
        if (i % (ARRAY_LENGTH(written->stacks) / 2) == 0)
            begin_segment(writer);
        uint32_t *stack = written->stacks[i];
        *stack = 1 + unit_random(&seed) % MAX_DEPTH;
        for (uint32_t j = 1; j <= *stack; j++)
            stack[j] = i && unit_random(&seed) % 4 ? written->stacks[i - 1][j] : unit_random(&seed) % LOCATIONS;
        recording_add_sample(writer, &(struct recording_sample){.time_ns = 100 + i - i % 3 * 2,
                                                                .weight = i + 1,
                                                                .os_thread = unit_random(&seed) % 3,
                                                                .thread = i % 5,
                                                                .tags = tags_of_thread(0, i % 5 ? "busy" : ""),
                                                                .closure = RECORDING_NONE,
                                                                .frames = stack + 1,
                                                                .depth = *stack});
        if ((i + 1) % SAMPLES_A_FLUSH == 0) {
            assert_ok(recording_flush(writer));
            written->flush_ends[i / SAMPLES_A_FLUSH] = written->bytes.length;
        }
    }
    struct chunk_header end = chunk_end_mark();
    buffer_append(&written->bytes, &end, sizeof(end));
    recording_writer_destroy(writer);
}

static void count_warning(void *count, __attribute__((unused)) const char *message)
{
    ++*(int *)count;
}

/* Whatever is read must be what was written. */
static struct error *read_back(const struct written *written, size_t length, size_t *samples, int *warnings)
{
    SCOPED(profile_destroy_scoped) struct profile *profile = profile_create();
    SCOPED_FILE FILE *stream = fmemopen(written->bytes.bytes, length, "r");
    *warnings = 0;
    TRY(profile_load_stream(profile, stream, "test",
                            &(struct profile_load_options){.warnings = {count_warning, warnings}}));
    *samples = profile->samples.count;
    for (size_t i = 0; i < *samples; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t stack[MAX_DEPTH];
        assert_true(sample->depth == written->stacks[i][0] && sample->weight == i + 1 && sample->thread == i % 5);
        assert_string_equal(profile_label(profile, sample), i % 5 ? "busy" : "");
        profile_stack(profile, sample, stack);
        for (uint32_t j = 0; j < sample->depth; j++)
            assert_int_equal(*profile->locations.items[stack[j]].name.function, '0' + written->stacks[i][j + 1]);
    }
    return NULL;
}

UNIT_TEST(cut_at_any_byte_it_opens_up_to_its_last_whole_chunk)
{
    struct written written = {0};
    write_recording(&written, 1);
    for (size_t length = 1, whole = 0, samples = 0; length <= written.bytes.length; length++) {
        int warnings;
        whole += whole < FLUSHES && length == written.flush_ends[whole];
        assert_ok(read_back(&written, length, &samples, &warnings));
        assert_int_equal(samples, whole * SAMPLES_A_FLUSH);
        assert_int_equal(warnings, length < written.bytes.length);
    }
    buffer_deinit(&written.bytes);
}

UNIT_TEST(any_flipped_byte_is_detected)
{
    struct written written = {0};
    write_recording(&written, 2);
    for (size_t i = 0, samples; i < written.bytes.length; i++) {
        int warnings;
        written.bytes.bytes[i] ^= 1 << i % 8;
        SCOPED_ERROR struct error *error = read_back(&written, written.bytes.length, &samples, &warnings);
        assert_non_null(error);
        written.bytes.bytes[i] ^= 1 << i % 8;
    }
    buffer_deinit(&written.bytes);
}

UNIT_TEST(a_newer_version_is_refused_by_name)
{
    struct written written = {0};
    write_recording(&written, 3);
    written.bytes.bytes[offsetof(struct file_header, version)] = 42;
    assert_error(read_back(&written, written.bytes.length, &(size_t){0}, &(int){0}), "format version 42");
    buffer_deinit(&written.bytes);
}

UNIT_TEST(a_thinned_sample_keeps_its_stack_and_stands_for_the_others)
{
    for (uint64_t factor = 1; factor < 6; factor++) {
        struct written written = {0};
        write_recording(&written, factor);
        SCOPED(profile_destroy_scoped) struct profile *profile = profile_create();
        SCOPED_FILE FILE *stream = fmemopen(written.bytes.bytes, written.bytes.length, "r");
        assert_ok(thinning_load(profile, stream, factor));
        assert_in_range(profile->samples.count * factor, 180, 300);
        assert_int_equal(profile->notes.count, 1);
        VEC_FOR_EACH (sample, &profile->samples) {
            const uint32_t *expected = written.stacks[sample->weight / factor - 1];
            uint32_t stack[MAX_DEPTH];
            assert_true(sample->weight % factor == 0 && sample->depth == *expected);
            profile_stack(profile, sample, stack);
            for (uint32_t j = 0; j < sample->depth; j++)
                assert_int_equal(*profile->locations.items[stack[j]].name.function, '0' + expected[j + 1]);
        }
        buffer_deinit(&written.bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_at_any_byte_it_opens_up_to_its_last_whole_chunk),
        cmocka_unit_test(any_flipped_byte_is_detected),
        cmocka_unit_test(a_newer_version_is_refused_by_name),
        cmocka_unit_test(a_thinned_sample_keeps_its_stack_and_stands_for_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
