#include "userspace/sources/alloc/watched_capability.h"

#include "userspace/sources/alloc/large_windows.h"
#include "userspace/sources/alloc/nursery.h"
#include "userspace/sources/alloc/watchpoint.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>

enum {
    POINTS = 2,            /* the second covers the time that it takes to move the first */
    MAX_HOLDERS = 32,      /* OS threads remembered for one capability */
    LEAD_BYTES = 16 << 10, /* nearer than this, Hp would be past before the watchpoint is set */
    LONGEST_REACH_BYTES = 16 << 20,
    CHUNK_BYTES = 4 << 20, /* of a large nursery */
    SHORT_LAP_BYTES = 2 << 20,
    /* A word that is never written, or a thread that gave up its capability, sends no notice. */
    SHORTEST_WAIT_MS = 4,
    LONGEST_WAIT_MS = 32,
    PUNCTUAL_NS = 60000,
    IDLE_TO_WAIT = 16, /* a capability that stands still may only be waiting for a core, so the waits grow slowly */
};

struct holder {
    uint64_t thread_pointer;
    pid_t tid;
    struct watchpoint words[POINTS], descriptor, large;
};

struct planned_sample {
    uint64_t due_bytes;  /* on the capability's count of small objects */
    uint64_t from_bytes; /* if it was placed a lap early: a hit before this is not the sample */
    bool placed, fired;
    struct nursery_place place;
};

struct watched_capability {
    struct capability_key key;
    bool noticed;
    uint64_t next_ns, advanced_ns;
    uint64_t punctual_ns;               /* a step up to then is as soon as the windows asked */
    struct holder holders[MAX_HOLDERS]; /* the present one first */
    size_t holder_count;
    struct planned_sample points[POINTS];
    uint64_t allocated_bytes; /* in small objects */
    uint64_t reach_bytes;     /* how far ahead a word is likely to be reached: large objects bring collections early */
    struct nursery_path path;
    struct capability_account account; /* as of the previous step */
    struct alloc_order order;
    struct large_windows windows;
};

static void holder_deinit(struct holder *holder)
{
    for (size_t i = 0; i < POINTS; i++)
        watchpoint_deinit(&holder->words[i]);
    watchpoint_deinit(&holder->descriptor);
    watchpoint_deinit(&holder->large);
}

struct watched_capability *watched_capability_create(const struct capability_key *key)
{
    struct watched_capability *capability = xcalloc(1, sizeof(*capability));
    capability->key = *key;
    capability->reach_bytes = LONGEST_REACH_BYTES;
    return capability;
}

void watched_capability_destroy(struct watched_capability *capability, const struct watch_tools *tools)
{
    for (size_t i = 0; i < capability->holder_count; i++)
        holder_deinit(&capability->holders[i]);
    bpf_map_delete_elem(tools->orders_fd, &capability->key);
    nursery_path_deinit(&capability->path);
    free(capability);
}

/* A thread has four debug registers, so one that gives up a capability gives up its watchpoints too. */
static void promote_holder(struct watched_capability *capability, size_t index)
{
    if (!index)
        return;
    struct holder holder = capability->holders[index];
    holder_deinit(&capability->holders[0]);
    memmove(capability->holders + 1, capability->holders, index * sizeof(holder));
    capability->holders[0] = holder;
}

static void remember_holder(struct watched_capability *capability, const struct alloc_notice *notice)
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

void watched_capability_notice(struct watched_capability *capability, struct watch_process *process,
                               const struct alloc_notice *notice)
{
    remember_holder(capability, notice);
    if (notice->nursery)
        nursery_path_observe(&capability->path, notice->nursery);
    if (!notice->urgent)
        return;
    capability->noticed = true;
    budget_spend(&process->budget, BUDGET_SMALL_OBJECTS,
                 COST_WAKE + (notice->watched_address ? COST_TRAP + COST_STACK_COPY : 0));
    for (struct planned_sample *point = capability->points; point < capability->points + POINTS; point++)
        point->fired |=
            point->placed && (notice->watched_address == point->place.word_address ||
                              notice->watched_address == point->place.next_descriptor + RTS_DESCRIPTOR_BACK);
}

uint64_t watched_capability_next_ns(const struct watched_capability *capability)
{
    return capability->noticed ? 0 : capability->next_ns;
}

/* A threaded runtime's Task starts with the thread pointer of its OS thread. */
static void follow_holder(struct watched_capability *capability, pid_t pid, uint64_t task)
{
    uint64_t thread_pointer;
    if (capability->holder_count < 2 || !task || !proc_read_memory(pid, task, sizeof(task), &thread_pointer))
        return;
    for (size_t i = 0; i < capability->holder_count; i++)
        if (capability->holders[i].thread_pointer == thread_pointer)
            promote_holder(capability, i);
}

static uint64_t random_below(struct watch_tools *tools, uint64_t limit)
{
    return (uint64_t)(erand48(tools->random_state) * (double)limit);
}

/* How long before it is due a point can be placed. */
static uint64_t horizon_bytes(const struct watched_capability *capability)
{
    return MIN(capability->reach_bytes, capability->path.lap_bytes ?: CHUNK_BYTES);
}

/* Points follow one another by bytes and not by time, so a late one shifts none of the others. */
static void renew_points(struct watched_capability *capability, struct watch_tools *tools, uint64_t interval)
{
    uint64_t now = capability->allocated_bytes, latest = 0;
    for (size_t i = 0; i < POINTS; i++)
        latest = MAX(latest, capability->points[i].due_bytes);
    /* Early collections can bring a watched word round again sooner than it was due, and the interval can shrink. */
    bool afresh = latest + 64 * interval < now || latest > now + 4 * interval;
    if (afresh)
        latest = now;
    for (struct planned_sample *point = capability->points; point < capability->points + POINTS; point++) {
        bool passed = point->due_bytes + (point->placed ? 2 * RTS_BLOCK_BYTES : 0) <= now;
        if (point->due_bytes && !point->placed && !afresh) {
            if (passed)
                point->due_bytes =
                    now + RTS_BLOCK_BYTES + random_below(tools, MIN(horizon_bytes(capability), interval));
            continue;
        }
        if (point->placed && !point->fired && !passed)
            continue;
        if (point->placed)
            capability->reach_bytes = point->fired ? MIN(4 * capability->reach_bytes, (uint64_t)LONGEST_REACH_BYTES)
                                                   : MAX(capability->reach_bytes / 2, (uint64_t)LEAD_BYTES);
        do
            latest += interval / 2 + random_below(tools, interval);
        while (latest < now + LEAD_BYTES);
        *point = (struct planned_sample){.due_bytes = latest};
    }
}

/* An address of 0 switches it off. */
static void move(struct watchpoint *watchpoint, pid_t tid, uint64_t address, struct watch_process *process,
                 const struct watch_tools *tools)
{
    if (watchpoint->address == address)
        return;
    budget_spend(&process->budget, BUDGET_SMALL_OBJECTS, address ? COST_MOVE : COST_MOVE / 2);
    if (address)
        watchpoint_aim(watchpoint, tid, tools->write_program_fd, address);
    else
        watchpoint_switch_off(watchpoint);
}

/*
 * Fast code gets through much of a short lap while a watchpoint is being set, and would lose those samples to slow
 * code. So there the next point is placed a lap early. Gives that lap, or 0.
 */
static uint64_t head_start_bytes(const struct watched_capability *capability, const struct planned_sample *point)
{
    uint64_t lap_bytes = capability->path.lap_bytes;
    for (size_t i = 0; i < POINTS; i++)
        if (capability->points[i].due_bytes < point->due_bytes)
            return 0;
    return lap_bytes <= SHORT_LAP_BYTES && capability->reach_bytes >= 2 * lap_bytes ? lap_bytes : 0;
}

static void place_point(struct watched_capability *capability, struct planned_sample *point,
                        struct watch_process *process, struct watch_tools *tools, uint64_t current_block)
{
    uint64_t ahead_bytes = point->due_bytes - capability->allocated_bytes;
    uint64_t lap_bytes = head_start_bytes(capability, point);
    bool early = lap_bytes && ahead_bytes / lap_bytes == 1;
    point->placed = nursery_path_find(&capability->path, tools->remote, current_block,
                                      ahead_bytes - (early ? lap_bytes : 0), &point->place);
    point->from_bytes = point->placed && early ? point->due_bytes - lap_bytes / 2 : 0;
    if (!point->from_bytes)
        return;
    budget_spend(&process->budget, BUDGET_SMALL_OBJECTS, COST_TRAP);
    /* BPF must know this before the watchpoint is on, and the rest of the order only after the old one is off. */
    capability->order.watched_from = point->from_bytes;
    bpf_map_update_elem(tools->orders_fd, &capability->key, &capability->order, BPF_EXIST);
}

/* Gives the count of small objects at which the next point can be placed. */
static uint64_t place_points(struct watched_capability *capability, struct watch_process *process,
                             struct watch_tools *tools, uint64_t current_block)
{
    tools->remote->memory = proc_memory_reader(process->pid);
    remote_forget(tools->remote);
    struct holder *holder = &capability->holders[0];
    const struct planned_sample *nearest = NULL;
    uint64_t now = capability->allocated_bytes, wake_at = UINT64_MAX;
    for (size_t i = 0; i < POINTS; i++) {
        struct planned_sample *point = &capability->points[i];
        if (process->budget.strings_left_ns < 0)
            point->placed = false;
        else if (!point->placed && point->due_bytes - now <= capability->reach_bytes)
            place_point(capability, point, process, tools, current_block);
        move(&holder->words[i], holder->tid, point->placed ? point->place.word_address : 0, process, tools);
        uint64_t notice_bytes = horizon_bytes(capability) + head_start_bytes(capability, point);
        if (!point->placed)
            wake_at = MIN(wake_at, point->due_bytes - MIN(point->due_bytes, notice_bytes));
        else if (!nearest || point->due_bytes < nearest->due_bytes)
            nearest = point;
    }
    uint64_t descriptor = nearest ? nearest->place.next_descriptor : 0;
    move(&holder->descriptor, holder->tid, descriptor ? descriptor + RTS_DESCRIPTOR_BACK : 0, process, tools);
    return process->budget.strings_left_ns < 0 ? UINT64_MAX : MAX(wake_at, now + 1);
}

/* A probe that is on its way out is not charged for, as nothing more can be done about it. */
static void charge_probes(const struct capability_account *before, const struct capability_account *now,
                          struct watch_process *process)
{
    struct budget *budget = &process->budget;
    uint64_t probed = now->large_probes - before->large_probes;
    budget_spend(budget, BUDGET_LARGE_OBJECTS,
                 probed * COST_PROBE + (now->large_hits - before->large_hits) * COST_TRAP +
                     (now->large_samples - before->large_samples) * COST_STACK_COPY);
    if (!budget->withdrawn_until_ns[BUDGET_HEAP_CHECKS])
        budget_spend(budget, BUDGET_HEAP_CHECKS, (now->leaves - before->leaves) * COST_PROBE);
    budget_spend_on_strings(budget, now->string_ns - before->string_ns);
    process->new_bytes += now->total - before->total;
    if (probed) {
        process->large_site = now->large_site;
        process->bytes_per_object = (now->total - before->total) / probed;
    }
}

static void send_order(struct watched_capability *capability, const struct watch_tools *tools,
                       const struct budget *budget, uint64_t wake_at)
{
    /* A loop can keep step with failed heap checks, so a placer that is a millisecond late must not bring them in. */
    uint64_t probe_bytes = ALLOC_MISSED_INTERVALS * MAX(budget->interval_bytes, budget->default_bytes);
    struct alloc_order order = {
        .large_interval = budget->interval_bytes, .probe_bytes = probe_bytes, .wake_at = wake_at};
    /* No less will do, as the runtime reorders the nursery's blocks when it takes one for an array. */
    uint64_t half_lap = (capability->path.lap_bytes ?: CHUNK_BYTES) / 2;
    for (const struct planned_sample *point = capability->points; point < capability->points + POINTS; point++) {
        if (point->placed) {
            order.watched_from = MAX(order.watched_from, point->from_bytes);
            order.watched_until = MAX(order.watched_until, point->due_bytes + half_lap);
        }
    }
    large_windows_order(&capability->windows, &order);
    if (memcmp(&order, &capability->order, sizeof(order)) != 0)
        bpf_map_update_elem(tools->orders_fd, &capability->key, &order, BPF_ANY);
    capability->order = order;
}

static void open_window(struct watched_capability *capability, const struct watch_process *process,
                        const struct watch_tools *tools, struct window_reading *now)
{
    struct holder *holder = &capability->holders[0];
    const struct capability_account *account = &capability->account;
    uint64_t words;
    if (!watchpoint_break_at(&holder->large, holder->tid, tools->large_program_fd, process->large_site,
                             WINDOW_MOST_OBJECTS))
        return;
    if (proc_read_memory(process->pid, capability->key.address + account->total_offset, sizeof(words), &words))
        now->total = MAX(now->total, words * 8 - MIN(words * 8, account->baseline));
    large_windows_open(&capability->windows, now);
    send_order(capability, tools, &process->budget, capability->order.wake_at);
}

static void step_windows(struct watched_capability *capability, struct watch_process *process,
                         struct watch_tools *tools, bool punctual)
{
    const struct capability_account *account = &capability->account;
    struct large_windows *windows = &capability->windows;
    struct watchpoint *breakpoint = &capability->holders[0].large;
    struct budget *budget = &process->budget;
    /* A quarter more than a trap costs, so that the budget seldom has to prolong a gap. */
    uint64_t earning_ns = budget_earning_ns(budget, BUDGET_LARGE_OBJECTS, COST_TRAP) * 5 / 4;
    struct window_reading now = {.total = account->total,
                                 .large = account->large,
                                 .extra = account->large_extra,
                                 .hits = account->large_hits,
                                 .after_large = account->after_large,
                                 .cpu_ns = budget->cpu_ns,
                                 .earning_ns = earning_ns * process->capability_count,
                                 .affordable = budget->left_ns[BUDGET_LARGE_OBJECTS] >= 0,
                                 .punctual = punctual};
    if (!process->large_probe_out) {
        watchpoint_deinit(breakpoint);
        if (windows->state != WINDOWS_UNUSED)
            large_windows_end(windows, &now);
        return;
    }
    if (windows->state == WINDOWS_UNUSED)
        large_windows_begin(windows, &now, process->bytes_per_object);
    if (windows->state == WINDOWS_GAP) {
        if (large_windows_due(windows, &now, erand48(tools->random_state)))
            open_window(capability, process, tools, &now);
    } else if (!breakpoint->open || large_windows_full(windows, &now)) {
        /* A thread that gave up the capability took the breakpoint with it, some time after its last object. */
        if (!breakpoint->open)
            now.total = MAX(now.after_large, windows->start.total);
        watchpoint_deinit(breakpoint);
        budget_spend(budget, BUDGET_LARGE_OBJECTS, COST_WAKE + 2 * COST_MOVE);
        large_windows_close(windows, &now, erand48(tools->random_state));
    }
}

bool watched_capability_step(struct watched_capability *capability, struct watch_process *process,
                             struct watch_tools *tools)
{
    struct capability_account account;
    uint64_t fields[CAPABILITY_COPY_BYTES / 8];
    if (bpf_map_lookup_elem(tools->accounts_fd, &capability->key, &account) ||
        account.total_offset - CAPABILITY_COPY_START >= CAPABILITY_COPY_BYTES ||
        !proc_read_memory(process->pid, capability->key.address + CAPABILITY_COPY_START, sizeof(fields), fields))
        return false;
#define FIELD(offset) fields[((offset)-CAPABILITY_COPY_START) / 8]
    uint64_t now_ns = monotonic_ns(), total = FIELD(account.total_offset) * 8;
    account.total = MAX(total - MIN(total, account.baseline), capability->account.total);
    bool advanced = account.total != capability->account.total;
    charge_probes(&capability->account, &account, process);
    capability->account = account;
    nursery_path_observe(&capability->path, FIELD(RTS_CAP_NURSERY));
    if (!capability->noticed)
        follow_holder(capability, process->pid, FIELD(RTS_CAP_RUNNING_TASK));
    step_windows(capability, process, tools, now_ns <= capability->punctual_ns);
    struct alloc_order order = {0};
    large_windows_order(&capability->windows, &order);
    capability->allocated_bytes = alloc_small_bytes(&account, &order);
    renew_points(capability, tools, process->budget.interval_bytes);
    send_order(capability, tools, &process->budget,
               place_points(capability, process, tools, FIELD(RTS_CAP_CURRENT_NURSERY)));
#undef FIELD
    capability->noticed = false;
    if (advanced)
        capability->advanced_ns = now_ns;
    uint64_t wanted_ns = MIN(large_windows_wait_ns(&capability->windows), SHORTEST_WAIT_MS * NS_PER_MS);
    uint64_t idle_ns = MIN((now_ns - capability->advanced_ns) / IDLE_TO_WAIT, LONGEST_WAIT_MS * NS_PER_MS);
    capability->next_ns = now_ns + MAX(wanted_ns, idle_ns);
    capability->punctual_ns = now_ns + wanted_ns + PUNCTUAL_NS;
    return true;
}
