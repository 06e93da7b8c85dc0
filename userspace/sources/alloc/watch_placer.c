#include "userspace/sources/alloc/watch_placer.h"

#include "userspace/sources/alloc/nursery.h"
#include "userspace/sources/alloc/watchpoint.h"
#include "userspace/system/proc.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/resource.h>

enum {
    POINTS = 2,       /* the second covers the time that it takes to move the first */
    MAX_HOLDERS = 32, /* OS threads remembered for one capability */
    MAX_CAPABILITIES = 256,
    LEAD_BYTES = 16 << 10, /* nearer than this, Hp would be past before the watchpoint is set */
    SHORTEST_WAIT_MS = 2,
    LONGEST_WAIT_MS = 32,
    /* The default interval follows the busiest capability. */
    SAMPLES_PER_SECOND = 300,
    SHORTEST_INTERVAL_BYTES = 128 << 10,
    LONGEST_INTERVAL_BYTES = 16 << 20,
    RATE_WINDOW_MS = 100,
    /* Failed heap checks are sampled only when the watchpoints have missed this many intervals. */
    MISSED_INTERVALS = 8,
};

struct holder {
    uint64_t thread_pointer;
    pid_t tid;
    struct watchpoint words[POINTS], descriptor;
};

struct planned_sample {
    uint64_t due_bytes; /* on the capability's count of small objects */
    bool placed, fired;
    struct nursery_place place;
};

struct capability {
    struct capability_key key;
    pid_t pid;
    bool noticed;
    struct holder holders[MAX_HOLDERS]; /* the present one first */
    size_t holder_count;
    struct planned_sample points[POINTS];
    uint64_t allocated_bytes; /* in small objects */
    uint64_t total_bytes, window_start_bytes;
    struct nursery_path path;
};

struct watch_placer {
    struct watch_placer_options options;
    struct ring_buffer *notices;
    pthread_t thread;
    atomic_bool stopping;
    VEC(struct capability *) capabilities;
    struct remote remote; /* the block descriptors read in this step */
    unsigned short random_state[3];
    uint64_t window_start_ns;
};

static void holder_deinit(struct holder *holder)
{
    for (size_t i = 0; i < POINTS; i++)
        watchpoint_deinit(&holder->words[i]);
    watchpoint_deinit(&holder->descriptor);
}

static void capability_destroy(struct capability *capability)
{
    for (size_t i = 0; i < capability->holder_count; i++)
        holder_deinit(&capability->holders[i]);
    nursery_path_deinit(&capability->path);
    free(capability);
}

/* A thread has four debug registers, so one that gives up a capability gives up its watchpoints too. */
static void promote_holder(struct capability *capability, size_t index)
{
    if (!index)
        return;
    struct holder holder = capability->holders[index];
    holder_deinit(&capability->holders[0]);
    memmove(capability->holders + 1, capability->holders, index * sizeof(holder));
    capability->holders[0] = holder;
}

static void remember_holder(struct capability *capability, const struct alloc_notice *notice)
{
    size_t index = 0;
    while (index < capability->holder_count && capability->holders[index].thread_pointer != notice->thread_pointer)
        index++;
    if (index == MAX_HOLDERS)
        index--;
    capability->holder_count = MAX(capability->holder_count, index + 1);
    struct holder *holder = &capability->holders[index];
    if (holder->tid != (pid_t)notice->tid) {
        holder_deinit(holder);
        *holder = (struct holder){.thread_pointer = notice->thread_pointer, .tid = (pid_t)notice->tid};
    }
    promote_holder(capability, index);
}

static struct capability *capability_of(struct watch_placer *placer, const struct alloc_notice *notice)
{
    VEC_FOR_EACH (known, &placer->capabilities)
        if (!memcmp(&(*known)->key, &notice->capability, sizeof(notice->capability)))
            return *known;
    if (placer->capabilities.count == MAX_CAPABILITIES)
        return NULL;
    struct capability *capability = xcalloc(1, sizeof(*capability));
    capability->key = notice->capability;
    capability->pid = (pid_t)notice->pid;
    VEC_PUSH(&placer->capabilities, capability);
    return capability;
}

static int take_notice(void *context, void *bytes, size_t length)
{
    const struct alloc_notice *notice = bytes;
    struct capability *capability = length == sizeof(*notice) && notice->tid ? capability_of(context, notice) : NULL;
    if (!capability)
        return 0;
    capability->noticed = true;
    remember_holder(capability, notice);
    for (struct planned_sample *point = capability->points; point < capability->points + POINTS; point++)
        point->fired |=
            point->placed && (notice->watched_address == point->place.word_address ||
                              notice->watched_address == point->place.next_descriptor + RTS_DESCRIPTOR_BACK);
    return 0;
}

/* A threaded runtime's Task starts with the thread pointer of its OS thread. */
static void follow_holder(struct capability *capability, uint64_t task)
{
    uint64_t thread_pointer;
    if (capability->holder_count < 2 || !task ||
        !proc_read_memory(capability->pid, task, sizeof(task), &thread_pointer))
        return;
    for (size_t i = 0; i < capability->holder_count; i++)
        if (capability->holders[i].thread_pointer == thread_pointer)
            promote_holder(capability, i);
}

/* Points follow one another by bytes and not by time, so a late start skips some and shifts none. */
static void renew_points(struct watch_placer *placer, struct capability *capability)
{
    uint64_t interval = placer->options.control->interval_bytes, now = capability->allocated_bytes, latest = 0;
    for (size_t i = 0; i < POINTS; i++)
        latest = MAX(latest, capability->points[i].due_bytes);
    /* Early collections can bring a watched word round again sooner than it was due. */
    if (latest + 64 * interval < now || latest > now + 4 * interval)
        latest = now;
    for (struct planned_sample *point = capability->points; point < capability->points + POINTS; point++) {
        if (!point->fired && point->due_bytes + 2 * RTS_BLOCK_BYTES > now && point->due_bytes)
            continue;
        do
            latest += interval / 2 + (uint64_t)(erand48(placer->random_state) * (double)interval);
        while (latest < now + LEAD_BYTES);
        *point = (struct planned_sample){.due_bytes = latest};
    }
}

static void place_points(struct watch_placer *placer, struct capability *capability, uint64_t current_block)
{
    placer->remote.memory = proc_memory_reader(capability->pid);
    remote_forget(&placer->remote);
    struct holder *holder = &capability->holders[0];
    const struct planned_sample *nearest = NULL;
    for (size_t i = 0; i < POINTS; i++) {
        struct planned_sample *point = &capability->points[i];
        if (!point->placed && point->due_bytes > capability->allocated_bytes)
            point->placed = nursery_path_find(&capability->path, &placer->remote, current_block,
                                              point->due_bytes - capability->allocated_bytes, &point->place);
        if (!point->placed) {
            watchpoint_switch_off(&holder->words[i]);
            continue;
        }
        watchpoint_aim(&holder->words[i], holder->tid, placer->options.program_fd, point->place.word_address);
        if (!nearest || point->due_bytes < nearest->due_bytes)
            nearest = point;
    }
    if (nearest && nearest->place.next_descriptor)
        watchpoint_aim(&holder->descriptor, holder->tid, placer->options.program_fd,
                       nearest->place.next_descriptor + RTS_DESCRIPTOR_BACK);
    else
        watchpoint_switch_off(&holder->descriptor);
}

/* False once the process has gone. */
static bool step(struct watch_placer *placer, struct capability *capability, bool *advanced)
{
    struct capability_account account;
    uint64_t fields[CAPABILITY_COPY_BYTES / 8];
    if (bpf_map_lookup_elem(placer->options.accounts_fd, &capability->key, &account) ||
        account.total_offset - CAPABILITY_COPY_START >= CAPABILITY_COPY_BYTES ||
        !proc_read_memory(capability->pid, capability->key.address + CAPABILITY_COPY_START, sizeof(fields), fields))
        return false;
#define FIELD(offset) fields[((offset)-CAPABILITY_COPY_START) / 8]
    uint64_t total = FIELD(account.total_offset) * 8, allocated = total - MIN(total, account.large);
    *advanced |= allocated != capability->allocated_bytes;
    capability->allocated_bytes = allocated;
    capability->total_bytes = total;
    if (!capability->window_start_bytes)
        capability->window_start_bytes = total;
    nursery_path_observe(&capability->path, FIELD(RTS_CAP_NURSERY));
    if (!capability->noticed)
        follow_holder(capability, FIELD(RTS_CAP_RUNNING_TASK));
    renew_points(placer, capability);
    place_points(placer, capability, FIELD(RTS_CAP_CURRENT_NURSERY));
#undef FIELD
    capability->noticed = false;
    return true;
}

static void adapt_interval(struct watch_placer *placer, uint64_t now_ns)
{
    volatile struct alloc_control *control = placer->options.control;
    uint64_t elapsed_ms = (now_ns - placer->window_start_ns) / NS_PER_MS, busiest = 0;
    if (elapsed_ms < RATE_WINDOW_MS)
        return;
    placer->window_start_ns = now_ns;
    VEC_FOR_EACH (each, &placer->capabilities) {
        struct capability *capability = *each;
        if (capability->total_bytes > capability->window_start_bytes)
            busiest = MAX(busiest, capability->total_bytes - capability->window_start_bytes);
        capability->window_start_bytes = capability->total_bytes;
    }
    if (!busiest)
        return;
    uint64_t wanted = (control->interval_bytes + busiest / elapsed_ms * 1000 / SAMPLES_PER_SECOND) / 2;
    control->interval_bytes = MIN(MAX(wanted, (uint64_t)SHORTEST_INTERVAL_BYTES), (uint64_t)LONGEST_INTERVAL_BYTES);
    control->probe_bytes = MISSED_INTERVALS * control->interval_bytes;
}

static void *run(void *context)
{
    struct watch_placer *placer = context;
    setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
    int wait_ms = SHORTEST_WAIT_MS;
    for (uint64_t swept_ns = 0; !placer->stopping;) {
        ring_buffer__poll(placer->notices, wait_ms);
        /* A word that is never written, or a thread that gave up its capability, sends no notice. */
        uint64_t now_ns = monotonic_ns();
        bool sweeping = now_ns - swept_ns >= SHORTEST_WAIT_MS * NS_PER_MS, advanced = false;
        swept_ns = sweeping ? now_ns : swept_ns;
        for (size_t i = placer->capabilities.count; i--;) {
            struct capability *capability = placer->capabilities.items[i];
            if ((sweeping || capability->noticed) && !step(placer, capability, &advanced)) {
                capability_destroy(capability);
                placer->capabilities.items[i] = placer->capabilities.items[--placer->capabilities.count];
            }
        }
        wait_ms = advanced ? 2 * SHORTEST_WAIT_MS : MIN(2 * wait_ms, LONGEST_WAIT_MS);
        if (placer->options.adapts)
            adapt_interval(placer, now_ns);
    }
    return NULL;
}

struct error *watch_placer_start(const struct watch_placer_options *options, struct watch_placer **result)
{
    SCOPED_FREE struct watch_placer *placer = xcalloc(1, sizeof(*placer));
    placer->options = *options;
    placer->window_start_ns = monotonic_ns();
    memcpy(placer->random_state, &placer->window_start_ns, sizeof(placer->random_state));
    options->control->probe_bytes = MISSED_INTERVALS * options->control->interval_bytes;
    placer->notices = ring_buffer__new(options->notices_fd, take_notice, placer, NULL);
    if (!placer->notices)
        return error_from_errno(errno, "cannot map the ring of allocation notices");
    int failure = thread_start(&placer->thread, run, placer);
    if (failure) {
        ring_buffer__free(placer->notices);
        return error_from_errno(failure, "cannot start the thread that aims watchpoints");
    }
    *result = TAKE_POINTER(placer);
    return NULL;
}

void watch_placer_destroy(struct watch_placer *placer)
{
    if (!placer)
        return;
    placer->stopping = true;
    pthread_join(placer->thread, NULL);
    VEC_FOR_EACH (capability, &placer->capabilities)
        capability_destroy(*capability);
    VEC_DEINIT(&placer->capabilities);
    remote_deinit(&placer->remote);
    ring_buffer__free(placer->notices);
    free(placer);
}
