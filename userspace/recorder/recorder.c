#include "userspace/recorder/recorder.h"

#include "base/cursor.h"
#include "base/text.h"
#include "userspace/compiler/work.h"
#include "userspace/process/own_code.h"
#include "userspace/recorder/build_tags.h"
#include "userspace/recorder/recorded_process.h"
#include "userspace/system/units.h"
#include "userspace/unwind/held_closures.h"

/* Calls one operation of each source that has it. */
#define TELL_SOURCES(recorder, operation, ...)                                                                         \
    VEC_FOR_EACH (source, &(recorder)->sources)                                                                        \
        if ((*source)->operation)                                                                                      \
    (*source)->operation(*source, ##__VA_ARGS__)

static uint32_t process_id(struct recorder *recorder, struct process *process)
{
    struct recorded_process *recorded = recorded_process_of(process);
    if (process->recorded_in != recorder->segment) {
        process_identify(process);
        struct recording_process description = process_describe(process);
        recorded->id = recording_add_process(recorder->writer, &description);
        process->recorded_in = recorder->segment;
    }
    return recorded->id;
}

void recorder_add_runtime(struct recorder *recorder, struct process *process, struct recording_runtime runtime)
{
    if (!runtime.allocated_bytes && !runtime.collections)
        return;
    runtime.time_ns = recorded_process_of(process)->sampled_ns;
    runtime.process = process_id(recorder, process);
    recording_add_runtime(recorder->writer, &runtime);
}

void recorder_add_vitals(struct recorder *recorder, struct process *process, struct recording_vitals vitals)
{
    vitals.process = process_id(recorder, process);
    recording_add_vitals(recorder->writer, &vitals);
}

void recorder_add_pause(struct recorder *recorder, struct process *process, struct recording_pause pause)
{
    pause.process = process_id(recorder, process);
    recording_add_pause(recorder->writer, &pause);
}

static void write_totals(struct recorder *recorder, struct process *process, bool last)
{
    if (!recorder->retired) {
        TELL_SOURCES(recorder, write_totals, process, last);
    }
    struct recorded_process *recorded = process->recorded;
    if (!recorded)
        return;
    /* Its details may have come in after its last sample. */
    if (recorded->sampled && !process->recorded_in)
        process_id(recorder, process);
    /* The source of allocation reports these with its own, so the bytes would count twice. */
    if (!recorder->period[EVENT_ALLOC])
        recorder_add_runtime(
            recorder, process,
            (struct recording_runtime){.allocated_bytes = recorded->allocated.total_bytes - recorded->reported_bytes});
    recorded->reported_bytes = recorded->allocated.total_bytes;
}

static bool ended_unread(struct recorder *recorder, struct process *process)
{
    /* On a whole machine, it would take a look into every program that ever ran. Only -e alloc is worth that. */
    if (recorder->processes.only_haskell && !recorder->period[EVENT_ALLOC])
        return false;
    const struct recorded_process *recorded = process->recorded;
    if (!process->from_exec || !process->exit_ns || (recorded && recorded->allocated.by_capability.count))
        return false;
    process_examine(process, false);
    return process->runtime.file && processes_keep(&recorder->processes, process);
}

static void retire(void *context, struct process *process)
{
    struct recorder *recorder = context;
    write_totals(recorder, process, true);
    recorder->unread_programs += !recorder->retired && ended_unread(recorder, process);
}

static void release(void *context, struct process *process)
{
    recorded_process_destroy(process->recorded, context);
}

static const char *kernel_name(void *context, uint64_t address)
{
    struct sampler *sampler = context;
    return sampler->kernel_name(sampler, address);
}

void recorder_init(struct recorder *recorder, const struct recorder_options *options)
{
    *recorder = (struct recorder){
        .writer = recording_writer_create(options->sink),
        .sampler = options->sampler,
        .warnings = options->warnings,
        .without_build_tags = options->without_build_tags,
        .own_code_is_named = options->own_code_is_named,
        .processes = {.files = options->files,
                      .only_haskell = options->only_haskell,
                      .selector = options->selector,
                      .retire = retire,
                      .release = release,
                      .context = recorder},
        .locations = {.files = options->files, .kernel_name = kernel_name, .context = options->sampler},
    };
}

void recorder_deinit(struct recorder *recorder)
{
    for (size_t i = recorder->next_change; i < recorder->changes.count; i++)
        change_discard(&recorder->changes.items[i], recorder->processes.files);
    free(recorder->changes.items);
    processes_deinit(&recorder->processes);
    TELL_SOURCES(recorder, destroy);
    free(recorder->sources.items);
    locations_deinit(&recorder->locations);
    snapshot_deinit(&recorder->snapshot);
    stack_deinit(&recorder->stack);
    if (recorder->work_reader)
        work_reader_deinit(recorder->work_reader);
    free(recorder->work_reader);
    map_deinit(&recorder->warned_runtimes);
    error_destroy(recorder->refusal);
    recording_writer_destroy(recorder->writer);
}

void recorder_add_source(struct recorder *recorder, struct event_source *source)
{
    source->recorder = recorder;
    source->index = recorder->sources.count;
    VEC_PUSH(&recorder->sources, source);
    for (enum event event = 0; event < EVENT_COUNT; event++)
        recorder->period[event] = recorder->period[event] ?: source->period[event];
}

void recorder_stop_sources(struct recorder *recorder)
{
    TELL_SOURCES(recorder, stop);
}

void recorder_show_processes(struct recorder *recorder)
{
    TELL_SOURCES(recorder, see_processes);
}

void recorder_begin_segment(struct recorder *recorder, const struct recording_segment *segment)
{
    if (!recorder->segment++)
        recorder->start_ns = segment->monotonic_ns;
    locations_reset(&recorder->locations);
    recording_begin_segment(recorder->writer, segment);
}

void recorder_add_sample(struct recorder *recorder, struct process *process, const address_list *frames,
                         struct recording_sample *sample)
{
    /* Most of a stack is as it was a tick ago, and only the rest is looked up. */
    struct previous_stack *previous = &recorded_process_of(process)->previous[sample->os_thread % PREVIOUS_STACKS];
    uint64_t validity = (uint64_t)recorder->segment << 32 | process->space.changes;
    size_t depth = frames->count, shared = 0;
    size_t comparable = previous->validity == validity ? MIN(depth, previous->addresses.count) : 0;
    while (shared < comparable && previous->addresses.items[shared] == frames->items[depth - 1 - shared])
        shared++;
    VEC_RESERVE(&previous->addresses, depth);
    VEC_RESERVE(&previous->locations, depth);
    uint64_t *addresses = previous->addresses.items;
    uint32_t *locations = previous->locations.items;
    for (size_t i = shared; i < depth; i++) {
        addresses[i] = frames->items[depth - 1 - i];
        locations[i] = i && addresses[i] == addresses[i - 1]
                           ? locations[i - 1]
                           : locations_of_address(&recorder->locations, &process->space, addresses[i]);
    }
    previous->addresses.count = depth;
    previous->validity = validity;

    sample->process = process_id(recorder, process);
    sample->frames = locations;
    sample->depth = (uint32_t)depth;
    recording_add_sample(recorder->writer, sample);
    process->recorded->sampled = true;
    recorder->samples++;
}

static const struct rts_layout *confirmed_layout(struct recorder *recorder, const struct process *process)
{
    const struct mapped_file *file = process->runtime.file;
    if (!file)
        return NULL;
    recorder->met_readable_runtime |= !file->info.rts.tables_apart;
    if (file->info.rts.layout_confirmed)
        return &file->info.rts.layout;
    bool added;
    map_upsert(&recorder->warned_runtimes, file->serial, &added);
    if (added) {
        error_destroy(recorder->refusal);
        recorder->refusal = rts_info_check(&file->info.rts, file->path);
        warnings_add(recorder->warnings, "%s. Its Haskell stacks are [incomplete]", recorder->refusal->message);
    }
    return NULL;
}

static void send_hint(struct recorder *recorder, struct process *process, const struct rts_layout *layout, bool kept)
{
    struct recorded_process *recorded = recorded_process_of(process);
    struct process_hint *sent = &recorded->hint;
    uint64_t known = (uint64_t)file_table_read_count(recorder->processes.files) << 32 | process->space.changes;
    struct process_hint hint = {.own_start = sent->own_start,
                                .own_bytes = sent->own_bytes,
                                .own_code = sent->own_code,
                                .ignored = !kept,
                                .is_compiler = kept && build_tags_is_compiler(recorder, process),
                                .has_layout = layout != NULL};
    if (layout) {
        uint64_t capability = process->runtime.file->info.rts.main_capability_address;
        hint.layout = *layout;
        hint.main_capability = capability ? capability + process->runtime.load_bias : 0;
        uint64_t statistics = process->runtime.file->info.rts.statistics_address;
        hint.statistics = statistics ? statistics + process->runtime.load_bias : 0;
    }
    if (layout && process->key.root_pid && !recorder->own_code_is_named && recorded->own_code_known != known) {
        own_code_describe(&process->space, &hint);
        recorded->own_code_known = known;
    }
    if (process->key.root_pid && memcmp(&hint, sent, sizeof(hint)) != 0) {
        recorder->sampler->hint(recorder->sampler, &process->key, &hint);
        *sent = hint;
    }
}

/* A worker with no thread of its own takes the caller of the collection that another OS thread is in the middle of. */
static void share_gc_caller(struct recorded_process *process, struct stack *stack, const struct record_header *header)
{
    if (stack->caller_count && !stack->gc_worker) {
        VEC_RESERVE(&process->gc_caller, stack->caller_count);
        process->gc_caller.count = stack->caller_count;
        memcpy(process->gc_caller.items, stack->frames.items + stack->frames.count - stack->caller_count,
               stack->caller_count * sizeof(uint64_t));
        process->gc_caller_ns = header->time_ns;
    } else if (!stack->caller_count && stack->gc_worker && stack->end == WALK_COMPLETE &&
               header->time_ns < process->gc_caller_ns + 2 * header->weight) {
        VEC_FOR_EACH (address, &process->gc_caller)
            VEC_PUSH(&stack->frames, *address);
        stack->caller_count = process->gc_caller.count;
    }
}

static bool complete_record(struct recorder *recorder, struct walked_snapshot *record)
{
    VEC_FOR_EACH (source, &recorder->sources)
        if ((*source)->complete_record && (*source)->complete_record(*source, record))
            return true;
    return false;
}

/* Says which Haskell thread the sample is of. `label` has room for LABEL_MAX_BYTES and the end, and is zeroed. */
static void identify_thread(struct walked_snapshot *walked, char *label)
{
    const struct snapshot_thread *thread = walked->stack->thread;
    uint64_t number;
    if (snapshot_capability_field(walked->snapshot, RTS_CAP_NUMBER, 4, &number))
        walked->capability = (uint32_t)number;
    if (thread && snapshot_tso_field(thread, walked->layout->tso_id, 4, &number))
        walked->sample.thread = number;
    if (thread && thread->label && walked->layout->tso_label)
        text_clean(memcpy(label, thread->label, thread->label_length));
    walked->sample.tags = tags_of_thread(walked->capability, label);
}

/* Gives how many of the closures that the stack holds are code in a file: no other can be named. */
static uint32_t locate_held_closures(struct recorder *recorder, const struct walked_snapshot *walked,
                                     const struct code_lookup *lookup, struct held_closure held[MAX_HELD_CLOSURES])
{
    struct held_address found[MAX_HELD_CLOSURES];
    uint32_t count = 0;
    for (size_t i = 0, all = held_closures_find(walked->snapshot, walked->stack, lookup, found); i < all; i++) {
        struct mapped_file *file;
        uint64_t address;
        if (space_locate(&walked->process->space, found[i].info, &file, &address) == CODE_IN_FILE)
            held[count++] =
                (struct held_closure){locations_in_file(&recorder->locations, file, address), found[i].frame};
    }
    return count;
}

static void add_snapshot(struct recorder *recorder, struct process *process, const struct rts_layout *layout)
{
    const struct snapshot *snapshot = &recorder->snapshot;
    const struct record_header *header = snapshot->header;
    struct recorded_process *recorded = recorded_process_of(process);
    struct stack *stack = &recorder->stack;
    struct code_lookup lookup = space_lookup(&process->space);
    stack_build(stack, snapshot, layout != NULL, &lookup);
    if (stack->activity == ACTIVITY_GC)
        share_gc_caller(recorded, stack, header);

    struct walked_snapshot walked = {.process = process,
                                     .snapshot = snapshot,
                                     .layout = layout,
                                     .stack = stack,
                                     .capability = RECORDING_NONE,
                                     .sample = {.time_ns = header->time_ns,
                                                .weight = header->weight,
                                                .os_thread = header->tid,
                                                .closure = RECORDING_NONE,
                                                .event = EVENT_CPU,
                                                .activity = stack->activity,
                                                .walk_end = stack->end,
                                                .caller_depth = (uint32_t)stack->caller_count}};
    char label[LABEL_MAX_BYTES + 1] = "";
    struct held_closure held[MAX_HELD_CLOSURES];
    if (layout) {
        identify_thread(&walked, label);
        walked.sample.held = held;
        walked.sample.held_count = locate_held_closures(recorder, &walked, &lookup, held);
    }
    build_tags_add(recorder, &walked);
    bool is_tick = header->source == SOURCE_TICK;
    if (!is_tick && !complete_record(recorder, &walked))
        return;
    /* A reading that goes into no sample would take its bytes from the thread's next one. */
    bool gives_no_sample = is_tick && !recorder->period[EVENT_CPU] && recorder->period[EVENT_ALLOC];
    if (layout && !gives_no_sample)
        walked.sample.thread_allocated =
            allocated_read_thread(&recorded->allocated, snapshot, stack->thread, layout, process->from_exec);
    recorder->haskell_samples += process->runtime.haskell;
    if (is_tick) {
        TELL_SOURCES(recorder, see_tick, &walked);
    } else {
        recorder_add_sample(recorder, process, &stack->frames, &walked.sample);
    }
}

/* Takes in the sources' own samples, and then the changes, up to this time. */
static void catch_up(struct recorder *recorder, uint64_t time_ns)
{
    change_list *changes = &recorder->changes;
    TELL_SOURCES(recorder, catch_up, time_ns);
    while (recorder->next_change < changes->count && changes->items[recorder->next_change].time_ns <= time_ns)
        processes_apply(&recorder->processes, &changes->items[recorder->next_change++]);
}

bool recorder_execs_by(const struct recorder *recorder, const struct process *process, uint64_t time_ns)
{
    const change_list *changes = &recorder->changes;
    for (size_t i = recorder->next_change; i < changes->count && changes->items[i].time_ns <= time_ns; i++)
        if (changes->items[i].kind == CHANGE_EXEC && changes->items[i].pid == process->pid)
            return true;
    return false;
}

static void read_counters(struct recorder *recorder, struct process *process, const struct rts_layout *layout)
{
    struct recorded_process *recorded = recorded_process_of(process);
    recorded->sampled_ns = recorder->snapshot.header->time_ns;
    if ((recorder->snapshot.header->flags & RECORD_LACKS_BASELINE) && recorder->warned_fork_in != recorder->segment) {
        recorder->warned_fork_in = recorder->segment;
        warnings_add(recorder->warnings, "a runtime's counters could not be read as it forked, so the totals lack what "
                                         "one or more children allocated before their first sample");
    }
    if (layout)
        allocated_read_process(&recorded->allocated, &recorder->snapshot, layout, process->from_exec);
    /* The timers already run while the probes go in, and what happens then would all be [unsampled]. */
    if (recorded->sampled_ns < recorder->start_ns && recorder->period[EVENT_ALLOC])
        recorded->allocated.total_bytes = recorded->allocated.unprobed_collections = 0;
}

const struct allocated *recorder_allocated(struct process *process)
{
    return &recorded_process_of(process)->allocated;
}

/* A program's last counters can be overtaken by the news of its exec, and the next program must not get them. */
static bool is_of_earlier_program(struct recorder *recorder, const struct record_header *header)
{
    const struct process *process = processes_find(&recorder->processes, (pid_t)header->pid);
    return process && process->from_exec && header->time_ns < process->start_ns;
}

static void add_record(struct recorder *recorder, const uint8_t *record, size_t length)
{
    if (!snapshot_read(&recorder->snapshot, record, length)) {
        recorder->counters.lost[LOSS_DAMAGED]++;
        return;
    }
    const struct record_header *header = recorder->snapshot.header;
    catch_up(recorder, header->time_ns);
    bool is_sample = header->source != SOURCE_TOTALS;
    if (!is_sample && is_of_earlier_program(recorder, header))
        return;
    struct process *process = processes_get_sampled(&recorder->processes, header);
    if (!process) {
        recorder->counters.lost[LOSS_PROCESS_LIMIT] += is_sample;
        return;
    }
    process_examine(process, recorder->snapshot.thread_count > 0 || !is_sample);
    bool kept = processes_keep(&recorder->processes, process);
    const struct rts_layout *layout = kept ? confirmed_layout(recorder, process) : NULL;
    send_hint(recorder, process, layout, kept);
    if (!kept) {
        recorder->counters.other_ticks += is_sample;
        return;
    }
    TELL_SOURCES(recorder, see_process, process);
    read_counters(recorder, process, layout);
    if (is_sample) {
        add_snapshot(recorder, process, layout);
    } else {
        TELL_SOURCES(recorder, see_totals, process, &recorder->snapshot);
    }
}

static int compare_changes(const void *a, const void *b)
{
    const struct change *left = a, *right = b;
    return COMPARE(left->time_ns, right->time_ns) ?: COMPARE(left->kind, right->kind);
}

void recorder_add_batch(struct recorder *recorder, struct batch *batch)
{
    change_list *changes = &recorder->changes;
    changes->count -= recorder->next_change;
    if (changes->count)
        memmove(changes->items, changes->items + recorder->next_change, changes->count * sizeof(*changes->items));
    recorder->next_change = 0;
    VEC_FOR_EACH (change, &batch->changes)
        VEC_PUSH(changes, *change);
    batch->changes.count = 0;
    VEC_SORT(changes, compare_changes);

    struct cursor records = cursor_over(batch->records.bytes, batch->records.length);
    while (cursor_left(&records)) {
        struct cursor peek = records;
        uint32_t length;
        const uint8_t *record;
        if (!CURSOR_READ(&peek, &length) || !length || length % 8 || !cursor_take(&records, length, &record)) {
            recorder->counters.lost[LOSS_DAMAGED]++;
            break;
        }
        add_record(recorder, record, length);
    }
    catch_up(recorder, batch->watermark_ns);
    recorder->processed_ns = batch->watermark_ns;
    recorder_show_processes(recorder);
}

void recorder_add_if_haskell(struct recorder *recorder, pid_t pid)
{
    struct process *process = processes_get(&recorder->processes, pid);
    if (!process)
        return;
    process_examine(process, false);
    if (process->runtime.haskell && processes_keep(&recorder->processes, process))
        process_id(recorder, process);
}

void recorder_retire_all(struct recorder *recorder)
{
    catch_up(recorder, UINT64_MAX);
    PROCESSES_FOR_EACH (slot, &recorder->processes)
        retire(recorder, (struct process *)slot->value);
    TELL_SOURCES(recorder, before_flush, true);
    if (recorder->unread_programs)
        warnings_add(recorder->warnings,
                     "%s of the GHC programs ended before a tick or a probe met them, so the totals lack their bytes; "
                     "each ran Haskell code for about a tick at most",
                     units_count(recorder->unread_programs).text);
    recorder->retired = true;
}

struct error *recorder_flush(struct recorder *recorder)
{
    processes_sweep(&recorder->processes, recorder->processed_ns);
    PROCESSES_FOR_EACH (slot, &recorder->processes)
        write_totals(recorder, (struct process *)slot->value, false);
    if (!recorder->retired) {
        TELL_SOURCES(recorder, before_flush, false);
    }
    locations_write(&recorder->locations, recorder->writer);
    file_table_sweep(recorder->processes.files);

    for (int cause = 0; cause < LOSS_COUNT; cause++)
        recorder->lost += recorder->counters.lost[cause];
    recording_add_counters(recorder->writer, &recorder->counters);
    recorder->counters = (struct recording_counters){0};
    return recording_flush(recorder->writer);
}
