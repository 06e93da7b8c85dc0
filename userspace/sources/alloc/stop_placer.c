#include "userspace/sources/alloc/stop_placer.h"

#include "bpf/alloc_protocol.h"
#include "userspace/sources/alloc/nursery.h"
#include "userspace/sources/alloc/watchpoint.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <stdatomic.h>
#include <time.h>

enum {
    /* An overdue sample, and the stand-in for a word that is never written, lie up to this far ahead. */
    NEAR_BYTES = 32 << 10,
    FARTHEST_BYTES = 8 << 20,
    MAX_TRIES = 8,
    /* What the target loses, in watchpoint traps, beyond the time that is spent here. */
    STOP_TRAPS = 10,
    STACK_COPY_TRAPS = 10,
    /* Of the target's CPU time: it may save up so much for a burst, and must save so much to end a rest. */
    MOST_SAVED_MS = 100,
    LEAST_SAVED_MS = 30,
    /*
     * A rest ends at a tick, and the budget runs out in dear code. Either would favour some code, so the run of samples
     * that stands for a rest starts and ends at random bytes, up to this far apart, and may overdraw the budget.
     */
    RUN_BYTES = 16 << 20,
    MOST_RESTED_PER_SAMPLED = 64,
};

enum point {
    POINT_WORD,
    POINT_STAND_IN,
    POINT_DESCRIPTOR, /* of the next block, which is written if the runtime takes this one for small arrays */
    POINT_LARGE,
    POINT_COUNT,
};

/* In bytes of the runtime's own count. */
struct account {
    uint64_t capability;
    uint64_t accounted; /* in samples, in large objects, or from before it was met */
    uint64_t gap;       /* from there to the next sample */
    struct large_pool large_pool;
    uint64_t rest_start; /* the total when sampling stopped for want of budget; 0 while it goes on */
    uint64_t run_start;  /* the total at which it is to go on; 0 while the watchpoints are off */
    uint64_t run_end;    /* the total up to which it should then go on */
    uint64_t owed;       /* bytes of the latest rest that no sample stands for yet */
    double extra;        /* how many of those each sampled byte takes on */
    struct nursery_path path;
};

struct placed_program {
    struct process_key key;
    VEC(struct account *) accounts;
    uint64_t large_words_address, large_words;
    size_t thread_count;
    uint64_t cpu_ns;
    double left_ns; /* of the budget */
};

struct watched_thread {
    struct placed_program *program;
    struct account *account; /* of the capability that it had last */
    uint64_t task;
    struct watchpoint points[POINT_COUNT];
};

struct stop_placer {
    struct budget_terms terms;
    atomic_uint unfinished_runs; /* for which even the overdraft was too little */
    uint64_t interval_bytes;
    VEC(struct placed_program *) programs;
    struct remote remote; /* the memory of the thread that is stopped */
    unsigned short random_state[3];
};

struct stop_placer *stop_placer_create(struct budget_terms terms)
{
    struct stop_placer *placer = xcalloc(1, sizeof(*placer));
    placer->terms = terms;
    placer->interval_bytes = alloc_interval_bytes(terms.options);
    memcpy(placer->random_state, &(uint64_t){monotonic_ns()}, sizeof(placer->random_state));
    return placer;
}

static void destroy_program(struct placed_program *program)
{
    VEC_FOR_EACH (account, &program->accounts) {
        nursery_path_deinit(&(*account)->path);
        free(*account);
    }
    VEC_DEINIT(&program->accounts);
    free(program);
}

void stop_placer_destroy(struct stop_placer *placer)
{
    VEC_FOR_EACH (program, &placer->programs)
        destroy_program(*program);
    VEC_DEINIT(&placer->programs);
    remote_deinit(&placer->remote);
    free(placer);
}

static uint64_t random_below(struct stop_placer *placer, uint64_t limit)
{
    return (uint64_t)(erand48(placer->random_state) * (double)limit);
}

/* Anywhere from half to one and a half times `mean`, so that no loop keeps step with the samples. */
static uint64_t jittered(struct stop_placer *placer, uint64_t mean)
{
    return mean / 2 + random_below(placer, mean);
}

/* 0 if it cannot be read. */
static uint64_t word_at(struct stop_placer *placer, uint64_t address)
{
    uint64_t word;
    return remote_word(&placer->remote, address, &word) ? word : 0;
}

static void begin_stop(struct stop_placer *placer, const struct watched_stop *stop)
{
    placer->remote.memory = proc_memory_reader(stop->tid);
    remote_forget(&placer->remote);
}

static uint64_t total_bytes(struct stop_placer *placer, const struct watched_stop *stop, uint64_t capability)
{
    return 8 * word_at(placer, capability + stop->layout->cap_total_allocated);
}

static uint64_t unsampled_bytes(struct stop_placer *placer, const struct watched_stop *stop,
                                const struct account *account)
{
    uint64_t total = total_bytes(placer, stop, account->capability);
    return total - MIN(total, account->accounted);
}

/* The rest of the budget is a margin, as the cost of a stop is an estimate. */
static double earned_ns(const struct stop_placer *placer, uint64_t cpu_ns)
{
    return 0.7 * alloc_budget_share(placer->terms.options) * (double)cpu_ns;
}

static void earn(const struct stop_placer *placer, struct placed_program *program)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid((pid_t)program->key.root_pid, &clock) || clock_gettime(clock, &time))
        return;
    uint64_t cpu_ns = (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
    program->left_ns = MIN(program->left_ns + earned_ns(placer, cpu_ns - MIN(cpu_ns, program->cpu_ns)),
                           earned_ns(placer, MOST_SAVED_MS * NS_PER_MS));
    program->cpu_ns = cpu_ns;
}

/* Until the program has earned more budget, its thread runs with no watchpoint. */
static void rest(struct stop_placer *placer, const struct watched_stop *stop, struct watched_thread *thread)
{
    for (enum point point = 0; point < POINT_COUNT; point++)
        watchpoint_switch_off(&thread->points[point]);
    struct account *account = thread->account;
    if (!account)
        return;
    account->rest_start = account->rest_start ?: total_bytes(placer, stop, account->capability);
    account->run_start = 0;
}

static bool is_switched_off(const struct account *account)
{
    return account->rest_start && !account->run_start;
}

/* The samples of the coming run share the bytes of the rest. Those beyond what it can stand for stay unsampled. */
static void end_rest_if_due(struct stop_placer *placer, const struct watched_stop *stop, struct account *account)
{
    uint64_t total = total_bytes(placer, stop, account->capability);
    if (!account->rest_start || !account->run_start || total < MAX(account->run_start, account->rest_start))
        return;
    uint64_t rested = total - account->rest_start, run_bytes = jittered(placer, RUN_BYTES);
    account->accounted += rested;
    account->owed = MIN(account->owed + rested, MOST_RESTED_PER_SAMPLED * run_bytes);
    account->extra = (double)account->owed / (double)run_bytes;
    account->run_end = total + run_bytes;
    account->rest_start = 0;
}

static bool must_rest(struct stop_placer *placer, const struct watched_stop *stop, const struct watched_thread *thread)
{
    const struct account *account = thread->account;
    if (account && is_switched_off(account))
        return true;
    bool in_run = account && (account->rest_start || total_bytes(placer, stop, account->capability) < account->run_end);
    return thread->program->left_ns < (in_run ? -earned_ns(placer, MOST_SAVED_MS * NS_PER_MS) : 0);
}

static uint64_t with_rests(struct account *account, uint64_t bytes)
{
    uint64_t extra = (uint64_t)MIN((double)account->owed, (double)bytes * account->extra);
    account->owed -= extra;
    return bytes + extra;
}

static struct placed_program *program_of(struct stop_placer *placer, const struct process_key *key)
{
    VEC_FOR_EACH (program, &placer->programs)
        if (!memcmp(&(*program)->key, key, sizeof(*key)))
            return *program;
    struct placed_program *program = xcalloc(1, sizeof(*program));
    program->key = *key;
    program->left_ns = earned_ns(placer, MOST_SAVED_MS * NS_PER_MS);
    VEC_PUSH(&placer->programs, program);
    return program;
}

static struct account *account_of(struct stop_placer *placer, const struct watched_stop *stop,
                                  struct placed_program *program, uint64_t capability)
{
    VEC_FOR_EACH (account, &program->accounts)
        if ((*account)->capability == capability)
            return *account;
    if (program->accounts.count == ALLOC_MAX_CAPABILITIES)
        return NULL;
    struct account *account = xmalloc(sizeof(*account));
    *account = (struct account){.capability = capability,
                                .accounted = total_bytes(placer, stop, capability),
                                .gap = jittered(placer, placer->interval_bytes)};
    VEC_PUSH(&program->accounts, account);
    return account;
}

/*
 * A sample that is due beyond a lap of the nursery cannot be aimed at yet. The thread is then stopped on the way, and
 * aimed again from there.
 */
static void aim(struct stop_placer *placer, const struct watched_stop *stop, struct watched_thread *thread)
{
    struct account *account = thread->account;
    struct nursery_path *path = &account->path;
    uint64_t block = word_at(placer, account->capability + RTS_CAP_CURRENT_NURSERY);
    uint64_t left = account->rest_start
                        ? account->run_start - MIN(account->run_start, total_bytes(placer, stop, account->capability))
                        : account->gap - MIN(account->gap, unsampled_bytes(placer, stop, account));
    uint64_t ahead = left >= RTS_BLOCK_BYTES ? left : RTS_BLOCK_BYTES + random_below(placer, NEAR_BYTES);
    nursery_path_observe(path, word_at(placer, account->capability + RTS_CAP_NURSERY));
    struct nursery_place first = {0}, second = {0};
    for (int try = 0; try < MAX_TRIES; try++) {
        uint64_t reach =
            path->lap_bytes ? path->lap_bytes - MIN(path->lap_bytes / 2, 2ULL * NEAR_BYTES) : FARTHEST_BYTES;
        ahead = ahead < reach ? ahead : reach - random_below(placer, reach / 4);
        if (nursery_path_find(path, &placer->remote, block, ahead, &first))
            break;
        ahead /= path->lap_bytes && ahead >= path->lap_bytes ? 1 : 2;
    }
    nursery_path_find(path, &placer->remote, block, ahead + jittered(placer, NEAR_BYTES), &second);
    const uint64_t addresses[POINT_COUNT] = {
        [POINT_WORD] = first.word_address,
        [POINT_STAND_IN] = second.word_address,
        [POINT_DESCRIPTOR] = first.next_descriptor ? first.next_descriptor + RTS_DESCRIPTOR_BACK : 0,
        [POINT_LARGE] = thread->program->large_words_address};
    for (enum point point = 0; point < POINT_COUNT; point++)
        if (addresses[point])
            watchpoint_aim(&thread->points[point], stop->tid, -1, addresses[point]);
        else
            watchpoint_switch_off(&thread->points[point]);
}

static void see_tick(void *context, const struct watched_stop *stop, uint64_t capability)
{
    struct stop_placer *placer = context;
    if (!stop->layout->cap_total_allocated)
        return;
    begin_stop(placer, stop);
    struct watched_thread *thread = *stop->state;
    if (!thread) {
        thread = *stop->state = xcalloc(1, sizeof(*thread));
        thread->program = program_of(placer, stop->key);
        thread->program->thread_count++;
    }
    struct placed_program *program = thread->program;
    uint64_t block = word_at(placer, capability + RTS_CAP_CURRENT_NURSERY);
    uint64_t generation = word_at(placer, block + RTS_DESCRIPTOR_GENERATION);
    if (generation && !program->large_words_address) {
        program->large_words_address = generation + RTS_GENERATION_NEW_LARGE_WORDS;
        program->large_words = word_at(placer, program->large_words_address);
    }
    thread->task = word_at(placer, capability + RTS_CAP_RUNNING_TASK);
    thread->account = account_of(placer, stop, program, capability);
    earn(placer, program);
    if (!thread->account)
        return;
    if (is_switched_off(thread->account)) {
        if (program->left_ns < earned_ns(placer, LEAST_SAVED_MS * NS_PER_MS))
            return;
        thread->account->run_start = total_bytes(placer, stop, capability) + random_below(placer, RUN_BYTES);
        program->large_words = word_at(placer, program->large_words_address);
    }
    aim(placer, stop, thread);
}

static bool has_capability(struct stop_placer *placer, const struct watched_thread *thread,
                           const struct account *account)
{
    return account && word_at(placer, account->capability + RTS_CAP_RUNNING_TASK) == thread->task;
}

/* In C code the registers do not say which capability it has. False if that is none that a tick has met. */
static bool follow_capability(struct stop_placer *placer, struct watched_thread *thread)
{
    if (has_capability(placer, thread, thread->account))
        return true;
    VEC_FOR_EACH (account, &thread->program->accounts) {
        if (has_capability(placer, thread, *account)) {
            thread->account = *account;
            return true;
        }
    }
    return false;
}

/* The thread holds the storage manager's lock, so no other adds to the count meanwhile. A collection sets it to 0. */
static uint64_t take_large_bytes(struct stop_placer *placer, struct placed_program *program)
{
    uint64_t before = program->large_words;
    program->large_words = word_at(placer, program->large_words_address);
    uint64_t bytes = 8 * (program->large_words - (program->large_words >= before ? before : 0));
    /* A thread that has no watchpoint may have added to it before. The newest object's blocks bound its size. */
    uint64_t generation = program->large_words_address - RTS_GENERATION_NEW_LARGE_WORDS;
    uint64_t newest = word_at(placer, generation + RTS_GENERATION_LARGE_OBJECTS);
    uint64_t blocks = (uint32_t)word_at(placer, newest + RTS_DESCRIPTOR_BLOCKS);
    return MIN(bytes, blocks * RTS_BLOCK_BYTES);
}

static uint64_t weigh_large(struct stop_placer *placer, struct account *account, uint64_t bytes)
{
    account->accounted += bytes;
    return large_pool_add(&account->large_pool, with_rests(account, bytes), placer->interval_bytes,
                          (uint32_t)jrand48(placer->random_state));
}

/* Whether this write fills in a new object or takes a block, and is neither the collector's nor a later update. */
static bool is_allocation(struct stop_placer *placer, const struct watched_stop *stop,
                          const struct watched_thread *thread, enum point point)
{
    uint64_t capability = thread->account->capability, address = thread->points[point].address;
    uint64_t block = word_at(placer, capability + RTS_CAP_CURRENT_NURSERY), hp = stop->registers->r12;
    if (point == POINT_DESCRIPTOR)
        return word_at(placer, address) == block;
    return stop->registers->r13 == capability + RTS_CAP_TO_BASEREG && address <= hp &&
           hp - rts_block_of(block) < RTS_BLOCK_BYTES && (address ^ hp) < RTS_BLOCK_BYTES;
}

static void weigh_small(struct stop_placer *placer, const struct watched_stop *stop, struct watched_thread *thread,
                        enum point point, struct watched_allocation *sample)
{
    struct account *account = thread->account;
    uint64_t bytes = unsampled_bytes(placer, stop, account), address = thread->points[point].address;
    /* The ends of blocks stay empty, so a word is reached a little before its bytes are. */
    if (bytes + account->gap / 4 + 2 * RTS_BLOCK_BYTES >= account->gap) {
        bool is_word = point != POINT_DESCRIPTOR;
        uint64_t copied = is_word ? MIN(address % RTS_BLOCK_BYTES + 8, (uint64_t)ALLOC_HEAP_COPY_BYTES) : 0;
        *sample = (struct watched_allocation){with_rests(account, bytes), is_word ? ALLOCATION_WORD : ALLOCATION_SMALL,
                                              address + 8 - copied, copied};
        account->accounted += bytes;
        account->gap = jittered(placer, placer->interval_bytes);
    }
    aim(placer, stop, thread);
}

static bool see_signal(void *context, const struct watched_stop *stop, int fd, struct watched_allocation *sample)
{
    struct stop_placer *placer = context;
    struct watched_thread *thread = *stop->state;
    enum point point = 0;
    while (point < POINT_COUNT && !(thread->points[point].open && thread->points[point].fd == fd))
        point++;
    if (point == POINT_COUNT)
        return false;
    uint64_t start_ns = monotonic_ns();
    struct placed_program *program = thread->program;
    begin_stop(placer, stop);
    uint64_t large_bytes = point == POINT_LARGE ? take_large_bytes(placer, program) : 0;
    bool follows = follow_capability(placer, thread) && !is_switched_off(thread->account);
    if (follows && thread->account->rest_start) {
        end_rest_if_due(placer, stop, thread->account);
        if (!thread->account->rest_start || (point != POINT_LARGE && is_allocation(placer, stop, thread, point)))
            aim(placer, stop, thread);
    } else if (follows && point == POINT_LARGE) {
        *sample = (struct watched_allocation){.weight = weigh_large(placer, thread->account, large_bytes),
                                              .kind = ALLOCATION_LARGE};
    } else if (follows && is_allocation(placer, stop, thread, point)) {
        weigh_small(placer, stop, thread, point, sample);
    }
    if (!alloc_is_unbudgeted(placer->terms.options))
        program->left_ns -= (double)(monotonic_ns() - start_ns +
                                     (STOP_TRAPS + (sample->weight ? STACK_COPY_TRAPS : 0)) * placer->terms.trap_ns);
    if (program->left_ns < 0)
        earn(placer, program);
    if (must_rest(placer, stop, thread)) {
        placer->unfinished_runs += program->left_ns < -earned_ns(placer, MOST_SAVED_MS * NS_PER_MS);
        rest(placer, stop, thread);
    }
    return true;
}

static void forget(void *context, void *state)
{
    struct stop_placer *placer = context;
    SCOPED_FREE struct watched_thread *thread = state;
    for (enum point point = 0; point < POINT_COUNT; point++)
        watchpoint_deinit(&thread->points[point]);
    if (--thread->program->thread_count)
        return;
    size_t kept = 0;
    VEC_FOR_EACH (program, &placer->programs)
        if (*program != thread->program)
            placer->programs.items[kept++] = *program;
    placer->programs.count = kept;
    destroy_program(thread->program);
}

struct stop_watcher stop_placer_watcher(struct stop_placer *placer)
{
    return (struct stop_watcher){see_tick, see_signal, forget, placer};
}

bool stop_placer_fell_behind(const struct stop_placer *placer)
{
    return placer->unfinished_runs;
}
