#include "userspace/recorder/recorder.h"

#include "base/cursor.h"
#include "base/text.h"
#include "userspace/sources/wall/wall.h"
#include "userspace/system/units.h"

static uint32_t process_id(struct recorder *recorder, struct process *process)
{
    if (process->recorded_in != recorder->segment) {
        process_identify(process);
        struct recording_process description = process_describe(process);
        process->recording_id = recording_add_process(recorder->writer, &description);
        process->recorded_in = recorder->segment;
    }
    return process->recording_id;
}

/* A sample that stands for what the probes counted, with one frame. */
static void add_total(struct recorder *recorder, struct process *process, enum event event, uint64_t weight,
                      uint64_t runtime_address)
{
    if (!weight)
        return;
    recorder_add_sample(recorder, process, &(address_list){&runtime_address, 1, 1},
                        &(struct recording_sample){.time_ns = MIN(process->exit_ns ?: UINT64_MAX, monotonic_ns()),
                                                   .weight = weight,
                                                   .os_thread = (uint32_t)process->pid,
                                                   .capability = RECORDING_NONE,
                                                   .label = "",
                                                   .closure = RECORDING_NONE,
                                                   .event = event,
                                                   .activity = ACTIVITY_HASKELL});
}

static void write_totals(struct recorder *recorder, struct process *process, bool last)
{
    struct tracker_news news = {0};
    if (recorder->tracker && tracker_take_news(recorder->tracker, process, last, &news)) {
        add_total(recorder, process, EVENT_ALLOC, news.unsampled_bytes, MARKER_UNSAMPLED);
        for (size_t i = 0; i < ARRAY_LENGTH(news.calls); i++)
            add_total(recorder, process, EVENT_CALLS, news.calls[i].entries, news.calls[i].runtime_address);
    }
    if (!recorder->tracks_bytes)
        news.runtime.allocated_bytes = process->allocated.unreported_bytes;
    process->allocated.unreported_bytes = 0;
    /* Its details may have come in after its last sample. */
    if (process->sampled && !process->recorded_in)
        process_id(recorder, process);
    if (!news.runtime.allocated_bytes && !news.runtime.collections)
        return;
    news.runtime.time_ns = process->sampled_ns;
    news.runtime.process = process_id(recorder, process);
    recording_add_runtime(recorder->writer, &news.runtime);
}

static void retire(void *context, struct process *process)
{
    wall_retire(context, process);
    write_totals(context, process, true);
}

void recorder_init(struct recorder *recorder, const struct recorder_options *options)
{
    *recorder = (struct recorder){
        .writer = recording_writer_create(options->sink),
        .sampler = options->sampler,
        .warnings = options->warnings,
        .tracker = options->tracker,
        .poller = options->poller,
        .keeps_ticks = options->keeps_ticks,
        .tracks_bytes = options->tracks_bytes,
        .processes = {.files = options->files,
                      .only_haskell = options->only_haskell,
                      .selector = options->selector,
                      .retire = retire,
                      .context = recorder},
        .locations = {.files = options->files, .sampler = options->sampler},
    };
}

void recorder_deinit(struct recorder *recorder)
{
    for (size_t i = recorder->next_change; i < recorder->changes.count; i++)
        change_discard(&recorder->changes.items[i], recorder->processes.files);
    free(recorder->changes.items);
    processes_deinit(&recorder->processes);
    locations_deinit(&recorder->locations);
    snapshot_deinit(&recorder->snapshot);
    stack_deinit(&recorder->stack);
    map_deinit(&recorder->warned_runtimes);
    recording_writer_destroy(recorder->writer);
}

void recorder_begin_segment(struct recorder *recorder, const struct recording_segment *segment)
{
    recorder->segment++;
    locations_reset(&recorder->locations);
    recording_begin_segment(recorder->writer, segment);
}

void recorder_add_sample(struct recorder *recorder, struct process *process, const address_list *frames,
                         struct recording_sample *sample)
{
    /* Most of a stack is as it was a tick ago, and only the rest is looked up. */
    struct previous_stack *previous = &process->previous[sample->os_thread % PREVIOUS_STACKS];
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
    process->sampled = true;
    recorder->samples++;
}

static const struct rts_layout *confirmed_layout(struct recorder *recorder, const struct process *process)
{
    const struct mapped_file *file = process->runtime.file;
    if (!file || file->info.rts.layout_confirmed)
        return file ? &file->info.rts.layout : NULL;
    bool added;
    map_upsert(&recorder->warned_runtimes, file->serial, &added);
    if (added)
        warnings_add(recorder->warnings,
                     "%s holds a GHC %s runtime whose layout ghcprof cannot confirm, so its Haskell stacks are "
                     "[incomplete]; build it with a supported GHC",
                     file->path, file->info.rts.version);
    return NULL;
}

static void send_verdict(struct recorder *recorder, struct process *process, const struct rts_layout *layout, bool kept)
{
    struct process_verdict verdict = {.ignored = !kept, .has_layout = layout != NULL};
    if (layout) {
        uint64_t capability = process->runtime.file->info.rts.main_capability_address;
        verdict.layout = *layout;
        verdict.main_capability = capability ? capability + process->runtime.load_bias : 0;
    }
    if (process->key.root_pid && memcmp(&verdict, &process->verdict, sizeof(verdict)) != 0) {
        sampler_set_verdict(recorder->sampler, &process->key, &verdict);
        process->verdict = verdict;
    }
}

/* A worker with no thread of its own takes the caller of the collection that another OS thread is in the middle of. */
static void share_gc_caller(struct process *process, struct stack *stack, const struct record_header *header)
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

static void add_snapshot(struct recorder *recorder, struct process *process, const struct rts_layout *layout)
{
    const struct snapshot *snapshot = &recorder->snapshot;
    const struct record_header *header = snapshot->header;
    struct stack *stack = &recorder->stack;
    struct code_lookup lookup = space_lookup(&process->space);
    stack_build(stack, snapshot, layout != NULL, &lookup);
    if (stack->activity == ACTIVITY_GC)
        share_gc_caller(process, stack, header);

    char label[LABEL_MAX_BYTES + 1] = "";
    struct recording_sample sample = {.time_ns = header->time_ns,
                                      .weight = header->weight,
                                      .os_thread = header->tid,
                                      .capability = RECORDING_NONE,
                                      .label = label,
                                      .closure = RECORDING_NONE,
                                      .event = EVENT_CPU,
                                      .activity = stack->activity,
                                      .walk_end = stack->end,
                                      .caller_depth = (uint32_t)stack->caller_count};
    bool is_tick = header->source == SOURCE_TICK;
    if (!is_tick) {
        struct attribution_input input = {snapshot, &process->space, &recorder->locations, &process->ledger,
                                          layout ? layout->header_bytes : sizeof(uint64_t)};
        if (!recorder->tracker || !snapshot->allocation ||
            !tracker_complete_sample(recorder->tracker, &input, stack, &sample))
            return;
    }
    if (layout) {
        uint64_t number;
        if (snapshot_capability_field(snapshot, RTS_CAP_NUMBER, 4, &number))
            sample.capability = (uint32_t)number;
        if (stack->thread && snapshot_tso_field(stack->thread, layout->tso_id, 4, &number))
            sample.thread = number;
        if (stack->thread && stack->thread->label && layout->tso_label)
            text_clean(memcpy(label, stack->thread->label, stack->thread->label_length));
        if (recorder->keeps_ticks || !is_tick || !recorder->tracks_bytes)
            sample.thread_allocated =
                allocated_update(&process->allocated, snapshot, stack->thread, layout, process->from_exec);
    }
    process->sampled_ns = header->time_ns;
    recorder->haskell_samples += process->runtime.haskell;
    if (is_tick && recorder->poller)
        wall_add_tick(recorder, process, &sample);
    if (!is_tick || recorder->keeps_ticks)
        recorder_add_sample(recorder, process, &stack->frames, &sample);
}

/* Takes in the polls and the changes up to this time. */
static void catch_up(struct recorder *recorder, uint64_t time_ns)
{
    change_list *changes = &recorder->changes;
    for (struct poll *poll; recorder->poller && (poll = poller_take(recorder->poller, time_ns));)
        wall_add_poll(recorder, poll);
    while (recorder->next_change < changes->count && changes->items[recorder->next_change].time_ns <= time_ns)
        processes_apply(&recorder->processes, &changes->items[recorder->next_change++]);
}

static void add_record(struct recorder *recorder, const uint8_t *record, size_t length)
{
    if (!snapshot_read(&recorder->snapshot, record, length)) {
        recorder->counters.lost[LOSS_DAMAGED]++;
        return;
    }
    const struct record_header *header = recorder->snapshot.header;
    catch_up(recorder, header->time_ns);
    struct process *process = processes_get_sampled(&recorder->processes, header);
    if (!process) {
        recorder->counters.lost[LOSS_PROCESS_LIMIT]++;
        return;
    }
    process_examine(process, recorder->snapshot.thread_count > 0);
    bool kept = processes_keep(&recorder->processes, process);
    const struct rts_layout *layout = kept ? confirmed_layout(recorder, process) : NULL;
    send_verdict(recorder, process, layout, kept);
    if (kept && recorder->tracker)
        tracker_notice(recorder->tracker, process);
    if (kept)
        add_snapshot(recorder, process, layout);
    else
        recorder->counters.other_ticks++;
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
    if (recorder->poller)
        wall_watch_processes(recorder);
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
    if (recorder->tracker)
        tracker_warn(recorder->tracker, true);
    recorder->tracker = NULL;
}

struct error *recorder_flush(struct recorder *recorder)
{
    processes_sweep(&recorder->processes, recorder->processed_ns);
    PROCESSES_FOR_EACH (slot, &recorder->processes)
        write_totals(recorder, (struct process *)slot->value, false);
    if (recorder->tracker)
        tracker_warn(recorder->tracker, false);
    locations_write(&recorder->locations, recorder->writer);
    file_table_sweep(recorder->processes.files);

    for (int cause = 0; cause < LOSS_COUNT; cause++)
        recorder->lost += recorder->counters.lost[cause];
    recording_add_counters(recorder->writer, &recorder->counters);
    recorder->counters = (struct recording_counters){0};
    return recording_flush(recorder->writer);
}
