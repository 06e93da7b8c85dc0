#include "userspace/heap/census.h"

#include "userspace/system/pause.h"
#include "userspace/system/units.h"

#include <sys/syscall.h>

enum {
    /* The runtime is linked last, so its variables end the zeroed data. */
    MAX_VARIABLE_BYTES = 4 << 20,
    MAX_INITIALISED_BYTES = 1 << 20, /* likewise at the end of the other data */
    MAX_GENERATION_BYTES = 1024,
};

void census_init(struct census *census, pid_t pid, const struct file_info *file, uint64_t load_bias)
{
    const struct rts_info *rts = &file->rts;
    *census =
        (struct census){.remote = {.memory = proc_memory_reader(pid), .layout = rts->layout, .threaded = rts->threaded},
                        .pid = pid,
                        .main_capability = rts->main_capability_address ? rts->main_capability_address + load_bias : 0};
    for (const struct file_segment *segment = file->segments; segment < file->segments + file->segment_count;
         segment++) {
        if (!segment->writable || segment->memory_bytes <= segment->file_bytes)
            continue;
        census->variables_end = (load_bias + segment->address + segment->memory_bytes) & ~7ULL;
        census->variables_start =
            census->variables_end - MIN((segment->memory_bytes - segment->file_bytes) & ~7ULL, MAX_VARIABLE_BYTES);
        census->initialised_end = (load_bias + segment->address + segment->file_bytes) & ~7ULL;
        census->initialised_start = census->initialised_end - MIN(segment->file_bytes & ~7ULL, MAX_INITIALISED_BYTES);
    }
}

void census_deinit(struct census *census)
{
    for (size_t i = 0; i < CENSUS_MAX_GENERATIONS; i++)
        VEC_DEINIT(&census->generations[i].threads);
    VEC_DEINIT(&census->marking);
    VEC_DEINIT(&census->capabilities);
    remote_deinit(&census->remote);
}

/* Past the cache, and no more than is asked for. */
static bool read_now(const struct census *census, uint64_t address, size_t length, void *into)
{
    return census->remote.memory.read(census->remote.memory.context, address, length, into);
}

/* The generations are an array: each has its number and points to the next, and the oldest to itself. */
static bool adopt_generations(struct census *census, uint64_t address)
{
    struct remote *remote = &census->remote;
    for (uint32_t index = 0, number; index < CENSUS_MAX_GENERATIONS; index++) {
        uint64_t next, first_thread;
        if (address % 8 || !remote_read(remote, address, sizeof(number), &number) || number != index ||
            !remote_word(remote, address + RTS_GENERATION_NEXT, &next) || next - address > MAX_GENERATION_BYTES ||
            !remote_word(remote, address + RTS_GENERATION_THREADS, &first_thread))
            return false;
        uint32_t type = closure_type_of(remote, first_thread);
        if (type != CLOSURE_TSO && !closure_is_constructor(type))
            return false;
        census->generations[index].address = address;
        census->oldest_relisted = true;
        if (next == address) {
            census->generation_count = index + 1;
            return true;
        }
        address = next;
    }
    return false;
}

static bool find_generations(struct census *census)
{
    remote_forget(&census->remote);
    for (uint64_t at = census->variables_end, word; at > census->variables_start; at -= sizeof(word))
        if (remote_word(&census->remote, at - sizeof(word), &word) && word && adopt_generations(census, word))
            return true;
    return false;
}

bool census_has_capability(const struct census *census, uint64_t address)
{
    VEC_FOR_EACH (known, &census->capabilities)
        if (*known == address)
            return true;
    return false;
}

/* A capability's nursery belongs to the youngest generation. */
static void add_capability(struct census *census, uint64_t address)
{
    if (census_has_capability(census, address))
        return;
    uint64_t descriptor, generation;
    if (census->capabilities.count < CENSUS_MAX_CAPABILITIES &&
        remote_word(&census->remote, address + RTS_CAP_CURRENT_NURSERY, &descriptor) &&
        remote_word(&census->remote, descriptor + RTS_DESCRIPTOR_GENERATION, &generation) &&
        generation == census->generations[0].address)
        VEC_PUSH(&census->capabilities, address);
}

static void find_a_capability(struct census *census)
{
    struct remote *remote = &census->remote;
    remote_forget(remote);
    add_capability(census, census->main_capability);
    for (size_t i = 0; i < census->generation_count; i++) {
        uint64_t thread, capability;
        if (remote_word(remote, census->generations[i].address + RTS_GENERATION_THREADS, &thread) &&
            closure_type_of(remote, thread) == CLOSURE_TSO &&
            remote_word(remote, thread + remote->layout.tso_cap, &capability))
            add_capability(census, capability);
    }
}

bool census_is_scheduler_call(long number)
{
    return number == SYS_select || number == SYS_pselect6 || number == SYS_poll || number == SYS_ppoll ||
           number == SYS_pause || number == SYS_rt_sigsuspend;
}

static bool sleeps_in_scheduler(pid_t pid)
{
    SCOPED_BUFFER struct buffer text = {0};
    if (!proc_read(pid, "syscall", 16, &text) || !text.length || text.bytes[0] < '0' || text.bytes[0] > '9')
        return false;
    return census_is_scheduler_call(strtol((const char *)text.bytes, NULL, 10));
}

/* Grows whenever the main thread gets a CPU. 0 if the kernel does not count that. */
static uint64_t progress_of(pid_t pid)
{
    SCOPED_BUFFER struct buffer text = {0};
    if (!proc_read(pid, "schedstat", 64, &text) || !text.length)
        return 0;
    char *next;
    uint64_t run_ns = strtoull((const char *)text.bytes, &next, 10);
    strtoull(next, &next, 10);
    return run_ns + strtoull(next, NULL, 10);
}

/* Once woken it counts as running, though on a busy machine it stays where it slept until it has a CPU. */
static bool waits_in_scheduler(struct census *census)
{
    if (!census->pid)
        return census->ended_in_scheduler;
    pid_t thread = proc_live_thread(census->pid);
    uint64_t progress = progress_of(thread);
    if (progress && progress == census->progress_when_asleep)
        return true;
    bool asleep = sleeps_in_scheduler(thread);
    census->progress_when_asleep = asleep ? progress : 0;
    return asleep;
}

/* A collection holds every capability and runs no thread on any, so one that is free or at work rules it out. */
static bool rules_out_collection(struct census *census, uint64_t capability)
{
    uint64_t fields[(RTS_CAP_RUNNING_TASK - RTS_CAP_CURRENT_TSO) / 8 + 1], incall, suspended;
    if (!read_now(census, capability + RTS_CAP_CURRENT_TSO, sizeof(fields), fields))
        return false;
    uint64_t task = fields[ARRAY_LENGTH(fields) - 1];
    if (fields[0] || !task)
        return true;
    /* The plain runtime never lets go of its capability. */
    if (census->remote.threaded || !read_now(census, task + RTS_PLAIN_TASK_INCALL, sizeof(incall), &incall))
        return false;
    return !incall ||
           (read_now(census, incall + RTS_INCALL_SUSPENDED_TSO, sizeof(suspended), &suspended) && suspended) ||
           waits_in_scheduler(census);
}

enum census_result census_check(struct census *census)
{
    if (!census->generation_count && !find_generations(census))
        return CENSUS_NOT_FOUND;
    if (!census->capabilities.count)
        find_a_capability(census);
    VEC_FOR_EACH (capability, &census->capabilities)
        if (rules_out_collection(census, *capability))
            return CENSUS_TAKEN;
    uint32_t number;
    return read_now(census, census->generations[0].address, sizeof(number), &number) ? CENSUS_BUSY : CENSUS_NOT_FOUND;
}

/* A collection of a generation is counted there alone, and moves the younger ones too. */
static uint64_t epoch_of(struct census *census, size_t index)
{
    uint64_t total = 0;
    for (uint32_t count; index < census->generation_count; index++)
        if (read_now(census, census->generations[index].address + RTS_GENERATION_COLLECTIONS, sizeof(count), &count))
            total += count;
    return total;
}

uint64_t census_collections(struct census *census)
{
    return epoch_of(census, 0);
}

uint64_t census_generation_bytes(struct census *census)
{
    uint64_t bytes = 0, words[RTS_GENERATION_COMPACT_BLOCKS / 8 + 1];
    for (size_t i = 0; i < census->generation_count; i++) {
        if (!memory_reader_read(census->remote.memory, census->generations[i].address, sizeof(words), words))
            return 0;
        bytes += (words[RTS_GENERATION_WORDS / 8] + words[RTS_GENERATION_LARGE_WORDS / 8]) * 8 +
                 words[RTS_GENERATION_COMPACT_BLOCKS / 8] * RTS_BLOCK_BYTES;
    }
    return bytes;
}

uint64_t census_major_collections(struct census *census)
{
    return epoch_of(census, census->generation_count - 1);
}

static bool ends_list(struct remote *remote, uint64_t link)
{
    return closure_is_constructor(closure_type_of(remote, link));
}

static enum census_result list_generation(struct census *census, size_t index)
{
    struct census_generation *generation = &census->generations[index];
    struct remote *remote = &census->remote;
    const struct rts_layout *layout = &remote->layout;
    uint64_t epoch = epoch_of(census, index), link;
    /* The non-moving collector joins the threads that it has marked on at the far end. */
    bool moved = epoch != generation->epoch;
    if (moved || (generation->threads.count &&
                  !(remote_word(remote, generation->threads.items[0].address + layout->tso_global_link, &link) &&
                    ends_list(remote, link))))
        generation->threads.count = 0;
    generation->epoch = epoch;
    size_t known = generation->threads.count;
    census->oldest_relisted |= moved && index + 1 == census->generation_count;
    uint64_t newest_known = known ? generation->threads.items[known - 1].address : 0;
    SCOPED_VEC VEC(struct census_entry) added = {0};
    if (!remote_word(remote, generation->address + RTS_GENERATION_THREADS, &link))
        return CENSUS_NOT_FOUND;
    while (link != newest_known && !ends_list(remote, link)) {
        struct census_entry entry = {.address = link};
        uint64_t capability;
        if (known + added.count >= CENSUS_MAX_THREADS)
            return CENSUS_TOO_MANY;
        if (closure_type_of(remote, link) != CLOSURE_TSO ||
            !remote_read(remote, link + layout->tso_id, sizeof(entry.id), &entry.id) ||
            !remote_word(remote, link + layout->tso_cap, &capability) ||
            !remote_word(remote, link + layout->tso_global_link, &link))
            return CENSUS_BUSY;
        add_capability(census, capability);
        VEC_PUSH(&added, entry);
    }
    if (link != newest_known)
        generation->threads.count = 0;
    while (added.count)
        VEC_PUSH(&generation->threads, added.items[--added.count]);
    return CENSUS_TAKEN;
}

static bool is_non_moving_thread(struct remote *remote, uint64_t address)
{
    uint64_t descriptor = rts_descriptor_of(address);
    uint16_t flags;
    return address % 8 == 0 && remote_read(remote, descriptor + RTS_DESCRIPTOR_FLAGS, sizeof(flags), &flags) &&
           (flags & RTS_BLOCK_NON_MOVING) && closure_type_of(remote, address) == CLOSURE_TSO;
}

/*
 * While the non-moving collector marks, beside the program, the old threads hang from its private variables, which
 * start as empty lists and so are not among the zeroed data. Any pointer to a thread in that heap is to a real one, as
 * nothing there is ever copied.
 */
static void list_marking(struct census *census)
{
    struct remote *remote = &census->remote;
    uint64_t nursery, link;
    census->marking.count = 0;
    /* The search takes half a millisecond, and one old thread in the ordinary heap rules that collector out. */
    const struct census_generation *oldest = &census->generations[census->generation_count - 1];
    if (oldest->threads.count && !is_non_moving_thread(remote, oldest->threads.items[0].address))
        return;
    if (!remote_word(remote, census->capabilities.items[0] + RTS_CAP_CURRENT_NURSERY, &nursery))
        return;
    SCOPED_MAP struct map seen = {0};
    for (uint64_t at = census->initialised_start; at < census->initialised_end; at += sizeof(link)) {
        if (!remote_word(remote, at, &link) || (link ^ nursery) >> RTS_HEAP_ADDRESS_BITS ||
            !is_non_moving_thread(remote, link))
            continue;
        for (size_t i = 0, count = seen.count ? 0 : census_count(census); i < count; i++)
            map_upsert(&seen, census_entry(census, i).address, NULL);
        for (struct census_entry entry = {.address = link};
             !map_find(&seen, entry.address) && seen.count < CENSUS_MAX_THREADS &&
             is_non_moving_thread(remote, entry.address) &&
             remote_read(remote, entry.address + remote->layout.tso_id, sizeof(entry.id), &entry.id) &&
             remote_word(remote, entry.address + remote->layout.tso_global_link, &link);
             entry.address = link) {
            map_upsert(&seen, entry.address, NULL);
            VEC_PUSH(&census->marking, entry);
        }
    }
}

enum census_result census_take(struct census *census)
{
    enum census_result result = census_check(census);
    uint64_t collections = census_collections(census);
    remote_forget(&census->remote);
    /* An old list that was read across young collections stays good for the next try. */
    for (size_t i = census->generation_count; i-- && result == CENSUS_TAKEN;)
        result = list_generation(census, i);
    if (result == CENSUS_TAKEN && (census->oldest_relisted || census->marking.count)) {
        list_marking(census);
        census->oldest_relisted = false;
    }
    if (result == CENSUS_TAKEN)
        result = census_check(census);
    return result == CENSUS_TAKEN && census_collections(census) != collections ? CENSUS_BUSY : result;
}

void census_forget_threads(struct census *census)
{
    for (size_t i = 0; i < census->generation_count; i++)
        census->generations[i].threads.count = 0;
    census->oldest_relisted = true;
}

size_t census_count(const struct census *census)
{
    size_t count = census->marking.count;
    for (size_t i = 0; i < census->generation_count; i++)
        count += census->generations[i].threads.count;
    return count;
}

struct census_entry census_entry(const struct census *census, size_t index)
{
    for (size_t i = 0; i < census->generation_count; index -= census->generations[i++].threads.count)
        if (index < census->generations[i].threads.count)
            return census->generations[i].threads.items[index];
    return census->marking.items[index];
}

struct error *census_explain(pid_t pid, enum census_result result, uint64_t timeout_ns)
{
    struct proc_status status;
    TRY(pause_check_allowed(pid));
    if (result == CENSUS_TOO_MANY)
        return error_create(ERROR_LIMIT,
                            "process %d has more than %d threads, which would take too long a pause to copy", pid,
                            CENSUS_MAX_THREADS);
    if (result == CENSUS_NOT_FOUND)
        return error_create(ERROR_FAILURE, "the runtime of process %d has not started, or has shut down", pid);
    if (proc_read_status(pid, &status) && status.state == 'T')
        return error_create(ERROR_FAILURE,
                            "process %d was stopped inside its runtime, perhaps in a collection; let it "
                            "run with 'kill -CONT %d'",
                            pid, pid);
    return error_create(ERROR_FAILURE,
                        "process %d did not finish collecting within %s; pass a longer --timeout, or "
                        "see what it does with 'ghcprof top'",
                        pid, units_duration(timeout_ns).text);
}
