#include "userspace/tools/dump/dump.h"

#include "userspace/process/locations.h"
#include "userspace/process/processes.h"
#include "userspace/system/units.h"
#include "userspace/tools/dump/process_copy.h"
#include "userspace/unwind/stack.h"

enum {
    FIRST_WAIT_US = 50,
    LONGEST_WAIT_US = 5000,
    START_UP_MS = 500,
    /* The scheduler was changing a stack, which is over in microseconds. */
    MAX_TRIES_FOR_WHOLE_STACKS = 3,
};

struct dumper {
    const struct dump_options *options;
    struct dump *dump;
    struct process *process;
    struct census census;
    struct process_copy copied;
    struct stack stack;
    struct locations locations;
    struct recording_writer *writer;
};

static void walk_os_thread(struct dumper *dumper, const struct copied_os_thread *host, const struct thread_copy *copy)
{
    struct record_header header = {.registers = host->paused.registers};
    struct c_run run = {host->stack_address, host->stack.bytes, host->stack.length};
    struct snapshot snapshot = {
        .header = &header,
        .unknown_registers = host->paused.sleeper_tid ? ~(1U << UNWIND_RIP | 1U << UNWIND_RSP) : 0,
        .c_runs = {&run, 1, 1},
        .slices.items = copy->slices.items,
        .threads = {{.role = copy->waiting.state == STATE_RUNNING ? THREAD_RUNNING : THREAD_SUSPENDED,
                     .slice_count = copy->slices.count,
                     .too_deep = copy->too_deep}},
        .thread_count = 1};
    struct code_lookup lookup = space_lookup(&dumper->process->space);
    stack_build(&dumper->stack, &snapshot, true, &lookup);
}

/* Leaves the frames in dumper->stack, and gives the OS thread or 0. */
static pid_t walk_thread(struct dumper *dumper, const struct copied_thread *thread)
{
    const struct copied_os_thread *host = NULL;
    for (size_t i = 0; !host && i < dumper->copied.os_threads.count; i++)
        if (dumper->copied.os_threads.items[i].paused.tid == thread->os_thread)
            host = &dumper->copied.os_threads.items[i];
    struct stack *stack = &dumper->stack;
    if (host)
        walk_os_thread(dumper, host, &thread->copy);
    bool joined = host && stack->thread;
    if (!joined || (stack->end != WALK_COMPLETE && thread->copy.waiting.state != STATE_RUNNING)) {
        /* The saved stack of a running thread is stale, unless the scheduler is just entering or leaving it. */
        bool saved_holds = thread->copy.waiting.state != STATE_RUNNING || (host && stack->activity == ACTIVITY_RTS);
        struct code_lookup lookup = space_lookup(&dumper->process->space);
        if (saved_holds || !host)
            stack->frames.count = 0;
        if (saved_holds) {
            stack->end = thread_copy_walk(&thread->copy, &lookup, &stack->frames);
        } else if (!host || stack->end == WALK_COMPLETE) {
            stack->end = WALK_NO_THREAD;
            VEC_PUSH(&stack->frames, MARKER_INCOMPLETE);
        }
    }
    return host ? host->paused.tid : 0;
}

static bool stacks_are_whole(struct dumper *dumper)
{
    VEC_FOR_EACH (thread, &dumper->copied.threads) {
        walk_thread(dumper, thread);
        if (dumper->stack.end != WALK_COMPLETE && dumper->stack.end != WALK_TOO_DEEP)
            return false;
    }
    return true;
}

/* It pauses the process only when that looks worthwhile from outside. */
static struct error *copy_process(struct dumper *dumper)
{
    uint64_t start_ns = monotonic_ns();
    bool prepared = false;
    for (unsigned wait_us = FIRST_WAIT_US, tries = 0;; wait_us = MIN(wait_us * 5 / 4, LONGEST_WAIT_US)) {
        enum census_result result = census_check(&dumper->census);
        if (result == CENSUS_TAKEN && !prepared) {
            uint64_t before_ns = monotonic_ns();
            process_copy_prepare(&dumper->copied);
            start_ns += monotonic_ns() - before_ns;
            prepared = true;
            continue;
        }
        if (result == CENSUS_TAKEN) {
            uint64_t paused_ns;
            TRY(pause_and_look(dumper->options->pid, process_copy_observer(&dumper->copied), &paused_ns));
            process_copy_finish(&dumper->copied);
            dumper->dump->pauses++;
            dumper->dump->longest_pause_ns = MAX(dumper->dump->longest_pause_ns, paused_ns);
            result = dumper->copied.result;
            if (result == CENSUS_TAKEN && (++tries == MAX_TRIES_FOR_WHOLE_STACKS || stacks_are_whole(dumper)))
                return NULL;
            usleep((unsigned)(paused_ns / 1000));
        }
        uint64_t limit_ns = result == CENSUS_NOT_FOUND ? START_UP_MS * NS_PER_MS : dumper->options->timeout_ns;
        if (result == CENSUS_TOO_MANY || (result != CENSUS_TAKEN && monotonic_ns() - start_ns > limit_ns))
            return census_explain(dumper->options->pid, result, dumper->options->timeout_ns);
        usleep(wait_us);
    }
}

/* Annotations are paired with their frames from the root, as a running thread's copy starts with stale words. */
static uint32_t location_of(struct dumper *dumper, const struct copied_thread *thread, uint64_t address,
                            size_t *annotations_left)
{
    const uint64_t *shape = *annotations_left ? map_find(&dumper->process->space.shapes, address) : NULL;
    const char *text = shape && SHAPE_TYPE(*shape) == CLOSURE_ANN_FRAME && dumper->stack.end == WALK_COMPLETE
                           ? thread->annotations.items[--*annotations_left]
                           : NULL;
    if (!text)
        return locations_of_address(&dumper->locations, &dumper->process->space, address);
    SCOPED_FREE char *name = xasprintf("[annotation: %s]", text);
    return locations_of_marker(&dumper->locations, name);
}

static void add_thread(struct dumper *dumper, const struct copied_thread *thread)
{
    const struct thread_copy *copy = &thread->copy;
    pid_t os_thread = walk_thread(dumper, thread);
    SCOPED_VEC VEC(uint32_t) frames = {0};
    size_t annotations_left = thread->annotations.count;
    for (size_t i = dumper->stack.frames.count; i--;)
        VEC_PUSH(&frames, location_of(dumper, thread, dumper->stack.frames.items[i], &annotations_left));
    recording_add_sample(dumper->writer,
                         &(struct recording_sample){.time_ns = 1,
                                                    .weight = 1,
                                                    .thread = copy->id,
                                                    .tags = tags_of_thread(copy->capability, copy->label),
                                                    .closure = RECORDING_NONE,
                                                    .event = EVENT_WALL,
                                                    .activity = ACTIVITY_BLOCKED,
                                                    .walk_end = dumper->stack.end,
                                                    .frames = frames.items,
                                                    .depth = (uint32_t)frames.count});
    /* A running thread's counter lacks the block that it is filling. */
    bool just_began = copy->waiting.state == STATE_RUNNING && copy->allocated_bytes >= -RTS_BLOCK_BYTES;
    VEC_PUSH(&dumper->dump->threads,
             (struct dump_thread){.id = copy->id,
                                  .capability = copy->capability,
                                  .os_thread = os_thread,
                                  .allocated_bytes = just_began ? MAX(copy->allocated_bytes, 0) : copy->allocated_bytes,
                                  .waiting = copy->waiting,
                                  .sample = dumper->dump->threads.count});
}

static struct error *feed_profile(void *profile, const uint8_t *bytes, size_t length, bool starts_segment)
{
    (void)starts_segment;
    return profile_feed(profile, bytes, length);
}

static int by_id(const void *left, const void *right)
{
    return COMPARE(((const struct copied_thread *)left)->copy.id, ((const struct copied_thread *)right)->copy.id);
}

/* The stacks go through a recording, so that they are named and shown as in every other view. */
static struct error *name_threads(struct dumper *dumper)
{
    enum {
        MAX_PENDING_BYTES = 8 << 20
    };
    dumper->dump->profile = profile_create();
    dumper->writer = recording_writer_create((struct recording_sink){feed_profile, dumper->dump->profile});
    recording_begin_segment(
        dumper->writer,
        &(struct recording_segment){
            .realtime_ns = realtime_ns(), .period[EVENT_WALL] = 1, .command = "", .host = "", .kernel = ""});
    struct recording_process description = process_describe(dumper->process);
    recording_add_process(dumper->writer, &description);
    VEC_SORT(&dumper->copied.threads, by_id);
    VEC_FOR_EACH (thread, &dumper->copied.threads) {
        add_thread(dumper, thread);
        if (recording_pending_bytes(dumper->writer) >= MAX_PENDING_BYTES) {
            locations_write(&dumper->locations, dumper->writer);
            TRY(recording_flush(dumper->writer));
        }
    }
    locations_write(&dumper->locations, dumper->writer);
    return recording_flush(dumper->writer);
}

static struct error *find_runtime(struct dumper *dumper, struct processes *processes)
{
    pid_t pid = dumper->options->pid;
    struct process *process = dumper->process = processes_get(processes, pid);
    process_examine(process, true);
    const struct mapped_file *file = process->runtime.file;
    if (!file)
        return error_create(ERROR_FAILURE, "process %d (%s) is not a GHC program; check the PID", pid, process->name);
    SCOPED_FREE char *holder = xasprintf("process %d", pid);
    TRY(rts_info_check(&file->info.rts, holder));
    census_init(&dumper->census, pid, &file->info, process->runtime.load_bias);
    VEC_FOR_EACH (mapping, &process->space.mappings) {
        if (mapping->file == file) {
            dumper->copied.code_start = dumper->copied.code_start ?: mapping->start;
            dumper->copied.code_end = mapping->end;
        }
    }
    dumper->copied.census = &dumper->census;
    return NULL;
}

static void dumper_deinit(struct dumper *dumper)
{
    if (dumper->writer)
        recording_writer_destroy(dumper->writer);
    locations_deinit(&dumper->locations);
    stack_deinit(&dumper->stack);
    process_copy_deinit(&dumper->copied);
    census_deinit(&dumper->census);
}

struct error *dump_take(const struct dump_options *options, struct dump *dump)
{
    TRY(pause_check_process(options->pid));
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&options->symbolizer, &symbolizer));
    SCOPED(file_table_destroy_scoped)
    struct file_table *files = file_table_create(symbolizer, &options->symbolizer.warnings);
    SCOPED(processes_deinit) struct processes processes = {.files = files};
    SCOPED(dumper_deinit) struct dumper dumper = {.options = options, .dump = dump, .locations = {.files = files}};
    TRY(find_runtime(&dumper, &processes));
    TRY(copy_process(&dumper));
    return name_threads(&dumper);
}

void dump_deinit(struct dump *dump)
{
    if (dump->profile)
        profile_destroy(dump->profile);
    VEC_DEINIT(&dump->threads);
}
