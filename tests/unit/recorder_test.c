/*
 * The recorder, on snapshots that were saved from tests/workloads/Deep.hs (GHC 9.10.3, -O). This process stands in for
 * that one: the saved info tables are put at their old addresses, as code without a file.
 */
#include "tests/unit/unit.h"

#include "base/cursor.h"
#include "tests/unit/saved_snapshots.h"
#include "userspace/profile/profile.h"
#include "userspace/recorder/recorder.h"
#include "userspace/session/sources.h"

#include <sys/mman.h>

enum {
    PENDING_CALLS = 300,
    OTHER_FRAMES = 20,
    MAX_FILE_BYTES = 1 << 20
};

struct replay {
    struct sampler sampler;
    size_t hints;
    struct saved_header saved;
    void *code;
    struct batch batch;
    VEC(struct record_header *) records;
    struct symbolizer *symbolizer;
    struct file_table *files;
    struct warnings warnings;
    struct recorder recorder;
    struct profile *profile;
};

static void count_hint(struct sampler *sampler, const struct process_key *key, const struct process_hint *hint)
{
    assert_true(key->root_pid && hint->has_layout && !hint->ignored);
    ((struct replay *)sampler)->hints++;
}

static struct error *feed(void *profile, const uint8_t *bytes, size_t length, __attribute__((unused)) bool starts)
{
    return profile_feed(profile, bytes, length);
}

static void load(struct replay *replay)
{
    SCOPED_FILE FILE *file = fopen("tests/unit/deep.snapshots", "re");
    struct saved_header *saved = &replay->saved;
    assert_true(file && fread(saved, sizeof(*saved), 1, file));
    replay->code = mmap((void *)saved->code_start, saved->code_end - saved->code_start,
                        PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert_ptr_equal(replay->code, (void *)saved->code_start);
    for (size_t i = 0; i < saved->table_count; i++) {
        struct saved_table table;
        assert_true(fread(&table, sizeof(table), 1, file));
        memcpy((void *)(table.address + RTS_INFO_LAYOUT), table.bytes, sizeof(table.bytes));
    }
    struct buffer *records = &replay->batch.records;
    records->length = fread(buffer_reserve(records, MAX_FILE_BYTES), 1, MAX_FILE_BYTES, file);
    for (size_t at = 0; at < records->length;) {
        struct record_header *record = (struct record_header *)(records->bytes + at);
        record->pid = record->tid = (uint32_t)getpid();
        VEC_PUSH(&replay->records, record);
        replay->batch.watermark_ns = record->time_ns;
        at += record->bytes;
    }
    assert_true(replay->records.count >= 4);
}

static void start(struct replay *replay, struct event_source *extra)
{
    *replay = (struct replay){.sampler.hint = count_hint, .profile = profile_create()};
    load(replay);
    assert_ok(symbolizer_create(&(struct symbolizer_options){0}, &replay->symbolizer));
    replay->files = file_table_create(replay->symbolizer, &replay->warnings);
    struct recorder *recorder = &replay->recorder;
    recorder_init(recorder, &(struct recorder_options){.sink = {feed, replay->profile},
                                                       .files = replay->files,
                                                       .sampler = &replay->sampler,
                                                       .warnings = &replay->warnings});
    assert_ok(sources_start(&(struct source_options){
        .sampling = &(struct sampling){0}, .target = &(struct target){.everything = false}, .recorder = recorder}));
    if (extra)
        recorder_add_source(recorder, extra);
    recorder_begin_segment(recorder, &(struct recording_segment){.command = "", .host = "", .kernel = ""});

    /* This executable plays the file that holds the runtime. */
    struct process *process = processes_get(&recorder->processes, getpid());
    process_examine(process, false);
    struct mapped_file *file;
    uint64_t address;
    assert_int_equal(space_locate(&process->space, (uint64_t)start, &file, &address), CODE_IN_FILE);
    file->info.rts = (struct rts_info){.present = true, .layout_confirmed = true, .layout = replay->saved.layout};
}

static void play(struct replay *replay)
{
    recorder_add_batch(&replay->recorder, &replay->batch);
    assert_ok(recorder_flush(&replay->recorder));
}

static void replay_deinit(struct replay *replay)
{
    recorder_deinit(&replay->recorder);
    file_table_destroy(replay->files);
    symbolizer_destroy(replay->symbolizer);
    profile_destroy(replay->profile);
    munmap(replay->code, replay->saved.code_end - replay->saved.code_start);
    buffer_deinit(&replay->batch.records);
    free(replay->batch.changes.items);
    free(replay->records.items);
}

static bool is_whole(const struct profile_sample *sample)
{
    return sample->walk_end == WALK_COMPLETE && sample->depth > PENDING_CALLS &&
           sample->depth < PENDING_CALLS + OTHER_FRAMES;
}

UNIT_TEST(each_snapshot_becomes_a_whole_stack_of_its_thread)
{
    SCOPED(replay_deinit) struct replay replay;
    start(&replay, NULL);
    play(&replay);
    assert_int_equal(replay.profile->samples.count, replay.records.count);
    for (size_t i = 0; i < replay.records.count; i++) {
        const struct profile_sample *sample = &replay.profile->samples.items[i];
        assert_true(is_whole(sample) && sample->thread && sample->activity == ACTIVITY_HASKELL);
        assert_true(sample->time_ns == replay.records.items[i]->time_ns &&
                    sample->weight == replay.records.items[i]->weight);
        assert_string_equal(profile_label(replay.profile, sample), "deep");
        assert_string_equal(profile_tag(replay.profile, sample, SAMPLE_KEY_CAPABILITY), "0");
    }
    assert_int_equal(replay.hints, 1);
}

UNIT_TEST(a_new_segment_gives_the_same_stacks)
{
    SCOPED(replay_deinit) struct replay replay;
    start(&replay, NULL);
    play(&replay);
    recorder_begin_segment(&replay.recorder, &(struct recording_segment){.command = "", .host = "", .kernel = ""});
    play(&replay);
    assert_true(replay.profile->samples.count == 2 * replay.records.count && replay.profile->processes.count == 1);
    VEC_FOR_EACH (sample, &replay.profile->samples)
        assert_true(is_whole(sample));
}

UNIT_TEST(a_change_applies_from_its_time_on)
{
    SCOPED(replay_deinit) struct replay replay;
    start(&replay, NULL);
    VEC_PUSH(&replay.batch.changes, (struct change){.time_ns = replay.records.items[2]->time_ns - 1,
                                                    .kind = CHANGE_EXEC,
                                                    .pid = getpid(),
                                                    .name = "next"});
    play(&replay);
    assert_int_equal(replay.profile->samples.count, replay.records.count);
    for (size_t i = 0; i < replay.records.count; i++) {
        const struct profile_sample *sample = &replay.profile->samples.items[i];
        assert_string_equal(replay.profile->processes.items[sample->process].name, i < 2 ? "recorder_test" : "next");
        assert_int_equal(is_whole(sample), i < 2);
    }
}

UNIT_TEST(a_malformed_record_is_counted_and_costs_no_other)
{
    SCOPED(replay_deinit) struct replay replay;
    start(&replay, NULL);
    ((struct section_header *)(replay.records.items[1] + 1))->kind = UINT16_MAX;
    play(&replay);
    assert_int_equal(replay.profile->samples.count, replay.records.count - 1);
    assert_int_equal(replay.profile->counters.items[0].lost[LOSS_DAMAGED], 1);
}

/* Counts ticks for each process, and emits the count when the process ends. */
static void count_tick(struct event_source *source, const struct walked_snapshot *tick)
{
    ++*(uint64_t *)recorder_source_state(source, tick->process);
}

static void write_count(struct event_source *source, struct process *process, bool last)
{
    uint64_t frame = MARKER_UNSAMPLED, *ticks = recorder_source_state(source, process);
    if (last)
        recorder_add_sample(
            source->recorder, process, &(address_list){&frame, 1, 1},
            &(struct recording_sample){.weight = *ticks, .closure = RECORDING_NONE, .event = EVENT_CALLS});
}

static void mark_destroyed(struct event_source *source)
{
    source->recorder = NULL;
}

UNIT_TEST(a_source_sees_every_tick_and_has_a_state_for_each_process)
{
    struct event_source source = {.see_tick = count_tick,
                                  .write_totals = write_count,
                                  .destroy = mark_destroyed,
                                  .state_bytes = sizeof(uint64_t)};
    struct replay replay;
    start(&replay, &source);
    VEC_PUSH(&replay.batch.changes, (struct change){.time_ns = replay.records.items[1]->time_ns - 1,
                                                    .kind = CHANGE_EXEC,
                                                    .pid = getpid(),
                                                    .name = "next"});
    play(&replay);
    recorder_retire_all(&replay.recorder);
    assert_ok(recorder_flush(&replay.recorder));
    SCOPED_VEC VEC(uint64_t) counts = {0};
    VEC_FOR_EACH (sample, &replay.profile->samples)
        if (sample->event == EVENT_CALLS)
            VEC_PUSH(&counts, sample->weight);
    assert_true(counts.count == 2 && counts.items[0] == 1 && counts.items[1] == replay.records.count - 1);
    replay_deinit(&replay);
    assert_null(source.recorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_snapshot_becomes_a_whole_stack_of_its_thread),
        cmocka_unit_test(a_new_segment_gives_the_same_stacks),
        cmocka_unit_test(a_change_applies_from_its_time_on),
        cmocka_unit_test(a_malformed_record_is_counted_and_costs_no_other),
        cmocka_unit_test(a_source_sees_every_tick_and_has_a_state_for_each_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
