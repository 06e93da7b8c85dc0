#include "symbolize/rts/roles.h"

/* A function that can print the message is, or has inlined, the routine. */
struct seed {
    const char *message;
    const char *name; /* NULL for a routine that compilers inline */
    enum code_role role;
};

/* Where one function has several messages, the first names it. */
static const struct seed seeds[] = {
    {"schedule: invalid thread return code", "schedule", ROLE_SCHEDULER},
    {"interpretBCO: unknown or unimplemented opcode", "interpretBCO", ROLE_INTERPRETER},
    {"evacuate: strange closure type", "evacuate", ROLE_GC},
    {"eval_thunk_selector: strange selectee", "eval_thunk_selector", ROLE_GC},
    {"scavenge_static: strange closure", NULL, ROLE_GC},
    {"scavenge_mark_stack: unimplemented", NULL, ROLE_GC},
    {"scavenge: unimplemented/strange closure type", "scavenge_block", ROLE_GC},
    {"scavenge_one: strange object", "scavenge_one", ROLE_GC},
    {"scavenge_stack: weird activation record", "scavenge_stack", ROLE_GC},
    {"nonmoving scavenge: unimplemented", "nonmovingScavengeOne", ROLE_GC},
    {"mark_closure: unimplemented", NULL, ROLE_GC},
    {"update_fwd: unknown/strange object", NULL, ROLE_GC},
    {"thread_stack: weird activation record", "thread_stack", ROLE_GC},
    {"resurrectThreads: thread blocked in a strange way", "resurrectThreads", ROLE_RTS},
    {"threadStackUnderflow: not enough space", "threadStackUnderflow", ROLE_RTS},
    {"allocGroup: requested zero blocks", NULL, ROLE_RTS},
};

enum {
    FAR = 100,
    MAX_CALL_DEPTH = 12,
};

static bool is_called(const struct rts_code *code, uint32_t callee)
{
    VEC_FOR_EACH (call, &code->calls)
        if (call->callee == callee && !call->jump)
            return true;
    return false;
}

/* The function that a split-off part belongs to; otherwise the function itself. */
static uint32_t whole_of(const struct rts_code *code, uint32_t part)
{
    if (is_called(code, part))
        return part;
    VEC_FOR_EACH (member, &code->members)
        FOR_EACH_CALL(call, code, *member)
    if (call->callee == part && call->conditional)
        return *member;
    return part;
}

static void set_role(struct rts_code *code, uint32_t number, enum code_role role, const char *name)
{
    code->functions[number].role = role;
    code->functions[number].name = name;
}

static void apply_seeds(struct rts_code *code)
{
    for (size_t i = ARRAY_LENGTH(seeds); i--;)
        VEC_FOR_EACH (member, &code->members)
            if (call_graph_text(code, *member, seeds[i].message))
                set_role(code, whole_of(code, *member), seeds[i].role, seeds[i].name);
}

static bool is_named(const struct rts_code *code, uint32_t number, const char *name)
{
    return code->functions[number].name && !strcmp(code->functions[number].name, name);
}

static bool calls_named(const struct rts_code *code, uint32_t caller, const char *name)
{
    FOR_EACH_CALL(call, code, caller)
    if (is_named(code, call->callee, name))
        return true;
    return false;
}

/* For each function, the fewest calls from it to one that copies objects, up to FAR. The caller frees the array. */
static uint8_t *distances_to_copying(const struct rts_code *code)
{
    uint8_t *distances = memset(xmalloc(code->index.ranges.count), FAR, code->index.ranges.count);
    VEC_FOR_EACH (member, &code->members)
        if (is_named(code, *member, "evacuate"))
            distances[*member] = 0;
    for (int round = 0; round < 4; round++)
        VEC_FOR_EACH (member, &code->members)
            FOR_EACH_CALL(call, code, *member)
    distances[*member] = MIN(distances[*member], distances[call->callee] + 1);
    return distances;
}

/* Both collectors end by reviving threads. The copying one is the nearer to evacuate. */
static uint32_t find_collector(struct rts_code *code, const uint8_t *distances)
{
    uint32_t nearest = NO_FUNCTION;
    VEC_FOR_EACH (member, &code->members)
        if (calls_named(code, *member, "resurrectThreads") && distances[*member] <= 3 &&
            (nearest == NO_FUNCTION || distances[*member] < distances[nearest]))
            nearest = *member;
    return nearest;
}

static void mark_callees(const struct rts_code *code, uint32_t caller, int depth, bool *marked)
{
    FOR_EACH_CALL(call, code, caller)
    {
        if (depth > 1 && code->functions[call->callee].role)
            mark_callees(code, call->callee, depth - 1, marked);
        marked[call->callee] = true;
    }
}

/* gcWorkerThread shares its scavenging steps with GarbageCollect, which never calls it. */
static void find_worker(struct rts_code *code, uint32_t collector, const uint8_t *distances)
{
    SCOPED_FREE bool *under_collector = xcalloc(code->index.ranges.count, sizeof(bool));
    mark_callees(code, collector, 2, under_collector);
    VEC_FOR_EACH (member, &code->members) {
        if (*member == collector || under_collector[*member] || code->functions[*member].role != ROLE_RTS)
            continue;
        uint32_t first_shared = NO_FUNCTION;
        FOR_EACH_CALL(call, code, *member)
        {
            if (distances[call->callee] > 3 || !distances[call->callee] ||
                !call_graph_calls(code, collector, call->callee))
                continue;
            if (first_shared == NO_FUNCTION)
                first_shared = call->callee;
            else if (call->callee != first_shared && is_called(code, *member))
                set_role(code, *member, ROLE_GC_WORKER, "gcWorkerThread");
        }
    }
}

/*
 * Whatever calls collecting code is collecting, up to the functions that begin a collection. If that ever reaches the
 * scheduler, one of those was missed, and nothing is claimed.
 */
static void spread_to_callers(struct rts_code *code)
{
    SCOPED_FREE bool *collecting = xcalloc(code->index.ranges.count, sizeof(bool));
    SCOPED_FREE bool *begins = xcalloc(code->index.ranges.count, sizeof(bool));
    VEC_FOR_EACH (member, &code->members) {
        collecting[*member] = code->functions[*member].role == ROLE_GC;
        begins[*member] =
            code->functions[*member].role == ROLE_GC_WORKER || calls_named(code, *member, "resurrectThreads");
    }
    for (int round = 0; round < MAX_CALL_DEPTH; round++)
        VEC_FOR_EACH (member, &code->members)
            FOR_EACH_CALL(call, code, *member)
    collecting[*member] |= collecting[call->callee] && !begins[call->callee];
    VEC_FOR_EACH (member, &code->members)
        if (collecting[*member] &&
            (code->functions[*member].role == ROLE_SCHEDULER || code->functions[*member].role == ROLE_GC_SYNC))
            return;
    VEC_FOR_EACH (member, &code->members)
        if (collecting[*member] && code->functions[*member].role == ROLE_RTS)
            code->functions[*member].role = ROLE_GC;
}

static void share_with_parts(struct rts_code *code)
{
    VEC_FOR_EACH (member, &code->members)
        FOR_EACH_CALL(call, code, *member)
    if (call->conditional && code->functions[call->callee].role == ROLE_RTS && !code->functions[call->callee].name &&
        !is_called(code, call->callee))
        set_role(code, call->callee, code->functions[*member].role, code->functions[*member].name);
}

void roles_assign(struct rts_code *code)
{
    apply_seeds(code);
    SCOPED_FREE uint8_t *distances = distances_to_copying(code);
    uint32_t collector = find_collector(code, distances);
    if (collector != NO_FUNCTION) {
        set_role(code, collector, ROLE_GC, "GarbageCollect");
        VEC_FOR_EACH (member, &code->members)
            if (call_graph_calls(code, *member, collector) && !call_graph_calls(code, collector, *member) &&
                code->functions[*member].role == ROLE_RTS)
                set_role(code, *member, ROLE_GC_SYNC, "scheduleDoGC");
        find_worker(code, collector, distances);
        spread_to_callers(code);
    }
    share_with_parts(code);
    set_role(code, code->stg_run, ROLE_STG_RUN, "StgRun");
}
