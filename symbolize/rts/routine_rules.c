#include "symbolize/rts/routine_rules.h"

#include "symbolize/closure_type.h"

enum {
    MAX_CONDITIONS = 8,
    MAX_GROUPS = 32,
};

/*
 * All conditions must hold, and each may start with '!' for its opposite:
 *
 *     C, Cmm      a C function; a Cmm routine without a table
 *     FRAME       it has a table of this type; FRAME/2 also has that many words, for the types of `table_types`
 *     >X, <X      it calls, jumps to or mentions a routine that fits X; such a routine does that to it
 *     'text       a C function that can print a message which starts so
 *     =pattern    it has such an instruction: see cmm_routines_count
 *     other       it has this name, or is in this group
 *
 * A name that starts with '*' is a group, which holds every routine that fits.
 */
struct rule {
    const char *symbol;
    const char *conditions[MAX_CONDITIONS];
};

static const struct {
    const char *name;
    uint8_t type;
} table_types[] = {
    {"AP", CLOSURE_AP},
    {"PAP", CLOSURE_PAP},
    {"AP_STACK", CLOSURE_AP_STACK},
    {"IND", CLOSURE_IND},
    {"IND_STATIC", CLOSURE_IND_STATIC},
    {"FRAME", CLOSURE_RET_SMALL},
    {"RET_FUN", CLOSURE_RET_FUN},
    {"UPDATE_FRAME", CLOSURE_UPDATE_FRAME},
    {"CATCH_FRAME", CLOSURE_CATCH_FRAME},
    {"UNDERFLOW_FRAME", CLOSURE_UNDERFLOW_FRAME},
    {"STOP_FRAME", CLOSURE_STOP_FRAME},
    {"BLACKHOLE", CLOSURE_BLACKHOLE},
    {"MVAR_DIRTY", CLOSURE_MVAR_DIRTY},
    {"TVAR", CLOSURE_TVAR},
    {"ARR_WORDS", CLOSURE_ARR_WORDS},
    {"MUT_VAR_DIRTY", CLOSURE_MUT_VAR_DIRTY},
    {"ATOMICALLY_FRAME", CLOSURE_ATOMICALLY_FRAME},
    {"CATCH_RETRY_FRAME", CLOSURE_CATCH_RETRY_FRAME},
    {"CATCH_STM_FRAME", CLOSURE_CATCH_STM_FRAME},
};

/* A rule can use only the names that come before it, and those of roles.c and routine_families.c. */
static const struct rule rules[] = {
    /* Anything may call these, so they are named first, and are never taken for another. */
    {"_assertFail", {"C", "'ASSERTION FAILED"}},
    {"barf", {"C", "<PAP"}},

    /* Evaluation. */
    {"stg_bh_upd_frame_info", {"UPDATE_FRAME", ">UPDATE_FRAME"}},
    {"stg_marked_upd_frame_info", {"UPDATE_FRAME", "<stg_bh_upd_frame_info"}},
    {"stg_upd_frame_info", {"UPDATE_FRAME", "<stg_ap_2_upd_info"}},
    {"stg_IND_info", {"IND"}},
    {"stg_IND_STATIC_info", {"IND_STATIC"}},
    {"stg_BLACKHOLE_info", {"BLACKHOLE", ">C"}},
    {"stg_PAP_info", {"PAP"}},
    {"stg_AP_info", {"AP", ">UPDATE_FRAME"}},
    {"stg_AP_STACK_info", {"AP_STACK", ">UPDATE_FRAME"}},
    {"stg_ap_0_fast", {"Cmm", "<stg_ap_1_upd_info"}},
    {"stg_PAP_apply", {"Cmm", "<stg_ap_p_info", "=neg"}},
    {"stg_stop_thread_info", {"STOP_FRAME"}},
    {"stg_stack_underflow_frame_info", {"UNDERFLOW_FRAME"}},

    /* Failed heap and stack checks. */
    {"stg_gc_fun_info", {"RET_FUN"}},
    {"stg_gc_noregs", {"Cmm", "<stg_stk_save_p"}},
    {"__stg_gc_enter_1", {"Cmm", "<stg_ap_p_fast", ">stg_gc_noregs"}},
    {"stg_enter_info", {"FRAME/1", "<__stg_gc_enter_1"}},
    {"stg_gc_unpt_r1", {"Cmm", "<stg_PAP_apply", ">stg_gc_noregs"}},
    {"stg_ret_p_info", {"FRAME/1", "<stg_gc_unpt_r1"}},
    {"stg_returnToSched", {"Cmm", "<stg_gc_noregs"}},
    {"threadPaused", {"C", "<stg_returnToSched"}},

    /* Exceptions. The constants are the flags of a thread's masking state. */
    {"stg_catchzh", {"Cmm", ">CATCH_FRAME", ">stg_ap_v_fast"}},
    {"stg_maskAsyncExceptionszh", {"Cmm", ">stg_ap_v_fast", "!>C", "=or:12"}},
    {"stg_maskUninterruptiblezh", {"Cmm", ">stg_ap_v_fast", "=or:4", "=and:-9"}},
    {"stg_unmaskAsyncExceptionszh", {"Cmm", ">stg_ap_v_fast", ">C", "=and:-13"}},
    {"stg_maskAsyncExceptionszh_ret_info", {"FRAME/0", "<stg_unmaskAsyncExceptionszh", "=or:12"}},
    {"stg_maskUninterruptiblezh_ret_info", {"FRAME/0", "<stg_unmaskAsyncExceptionszh", "=or:4"}},
    {"stg_unmaskAsyncExceptionszh_ret_info", {"FRAME/0", "<stg_maskAsyncExceptionszh", ">C", "=and:-13"}},
    {"stg_getMaskingStatezh", {"Cmm", "!>C", "!>Cmm", "=setne", "=test:4", "=test:8"}},
    {"maybePerformBlockedException", {"C", "<threadPaused", "<stg_unmaskAsyncExceptionszh"}},
    {"stg_raisezh", {"Cmm", ">stg_unmaskAsyncExceptionszh_ret_info", ">stg_ap_pv_info"}},
    {"raiseExceptionHelper", {"C", "<stg_raisezh", ">threadStackUnderflow"}},

    /* Allocation. */
    {"*makes_bytes", {"Cmm", ">ARR_WORDS", ">stg_raisezh"}},
    {"*gives_bytes", {"C", "<*makes_bytes"}},
    {"allocatePinned", {"*gives_bytes", ">*gives_bytes"}},
    {"allocateMightFail", {"*gives_bytes", "<allocatePinned"}},
    {"stg_newByteArrayzh", {"*makes_bytes", ">allocateMightFail", "!=shl:3"}},
    {"stg_newPinnedByteArrayzh", {"*makes_bytes", ">allocatePinned", "!=cmp:8"}},
    {"stg_newAlignedPinnedByteArrayzh", {"*makes_bytes", ">allocatePinned", "=cmp:8"}},
    {"allocGroupOnNode", {"<allocateMightFail", "'allocGroup: requested zero blocks"}},
    {"freeGroup", {"<allocGroupOnNode", "<GarbageCollect", "'freeGroup"}},

    /* Mutable variables. */
    {"stg_newMutVarzh", {"Cmm", ">MUT_VAR_DIRTY", "!>C"}},
    {"stg_gc_prim_p", {"Cmm", "<stg_newMutVarzh"}},
    {"stg_atomicModifyMutVar2zh", {"Cmm", ">stg_ap_2_upd_info", ">stg_sel_0_upd_info"}},
    {"stg_atomicModifyMutVarzuzh", {"Cmm", ">stg_ap_2_upd_info", "!>stg_sel_0_upd_info"}},
    {"dirty_MUT_VAR", {"C", "<stg_atomicModifyMutVar2zh"}},
    {"*waits_on_mvar", {"Cmm", "<FRAME", ">C", ">IND"}},
    {"stg_putMVarzh", {"*waits_on_mvar", "<FRAME/2"}},
    {"*ends_transaction", {"C", "<ATOMICALLY_FRAME"}},
    {"tryWakeupThread", {"C", "<stg_putMVarzh", "<*ends_transaction"}},
    {"stg_takeMVarzh", {"*waits_on_mvar", "<FRAME/1", ">tryWakeupThread"}},
    {"reallyLockClosure", {"C", "<stg_takeMVarzh", "<stg_putMVarzh", "!tryWakeupThread", "=xchg", "=pause"}},

    /* Transactions. A thread keeps its transaction at offset 80. */
    {"stg_atomicallyzh", {"Cmm", ">ATOMICALLY_FRAME", ">stg_ap_v_fast", ">stg_raisezh"}},
    {"stg_catchSTMzh", {"Cmm", ">CATCH_STM_FRAME", ">stg_ap_v_fast", "!>stg_ap_pv_fast"}},
    {"stg_catchRetryzh", {"Cmm", ">CATCH_RETRY_FRAME", ">stg_ap_v_fast"}},
    {"stmStartTransaction", {"C", "<stg_atomicallyzh"}},
    {"stmCommitTransaction", {"*ends_transaction", ">tryWakeupThread"}},
    {"stg_readTVarzh", {"Cmm", ">stg_gc_prim_p", ">C", "!>stg_ap_v_fast", "=field:80"}},
    {"stmReadTVar", {"C", "<stg_readTVarzh"}},
    {"*finds_entry", {"C", "<stmReadTVar"}},
    {"stmWriteTVar",
     {"C", ">*finds_entry", "<Cmm", "!stmReadTVar", "!<C", "!<ATOMICALLY_FRAME", "!<CATCH_RETRY_FRAME"}},

    /* The collector. */
    {"scavenge_loop", {">scavenge_block", "'scavenge_static: strange closure"}},
    {"scavenge_mutable_list", {">scavenge_one", ">evacuate", "!>scavenge_block", "!<GarbageCollect"}},
    {"scavenge_capability_mut_lists", {">scavenge_mutable_list", "<GarbageCollect"}},
    {"yieldCapability", {">gcWorkerThread"}},
    {"scavenge_until_all_done", {">scavenge_loop", "<GarbageCollect", "<gcWorkerThread"}},
    {"*helps_copying", {"<evacuate", "<eval_thunk_selector"}},
    {"*gets_blocks", {">allocGroupOnNode"}},
    {"alloc_todo_block", {"<*helps_copying", "<GarbageCollect", "*gets_blocks", ">*gets_blocks"}},
    {"todo_block_full", {"*helps_copying", ">alloc_todo_block"}},
    {"push_scanned_block", {"<todo_block_full", "<scavenge_block"}},
    {"acquire_spin_lock_slow_path", {"<todo_block_full", "<evacuate", "=pause"}},
};

struct matcher {
    struct routine_graph *graph;
    const char *groups[MAX_GROUPS];
    size_t group_count;
};

static bool has_table(const struct routine_graph *graph, const struct routine *routine, const char *kind, uint8_t type)
{
    if (routine->table.type != type)
        return false;
    const char *words = strchr(kind, '/');
    struct info_fields fields = routine_graph_fields(graph, routine);
    return (!words || info_small_frame_words(&fields) == strtoul(words + 1, NULL, 10));
}

/* Marks the routines of a language, table type, group or name. False if there are none. */
static bool mark_kind(const struct matcher *matcher, const char *kind, bool *marks)
{
    uint8_t type = 0;
    for (size_t i = 0, length = strcspn(kind, "/"); i < ARRAY_LENGTH(table_types); i++)
        if (!strncmp(kind, table_types[i].name, length) && !table_types[i].name[length])
            type = table_types[i].type;
    uint32_t group = 0;
    for (size_t i = 0; i < matcher->group_count; i++)
        group |= (uint32_t)!strcmp(kind, matcher->groups[i]) << i;
    bool c = !strcmp(kind, "C"), cmm = !strcmp(kind, "Cmm"), any = false;
    VEC_FOR_EACH (routine, &matcher->graph->routines)
        any |= *marks++ = c       ? routine->function != NO_FUNCTION
                          : cmm   ? routine->function == NO_FUNCTION && !routine->table.type
                          : type  ? has_table(matcher->graph, routine, kind, type)
                          : group ? routine->groups & group
                                  : routine_is(routine, kind);
    return any;
}

static bool mark_neighbours(const struct matcher *matcher, const char *condition, bool *marks)
{
    const struct routine_graph *graph = matcher->graph;
    SCOPED_FREE bool *others = xcalloc(graph->routines.count, sizeof(bool));
    bool any = mark_kind(matcher, condition + 1, others), outward = *condition == '>';
    VEC_FOR_EACH (edge, &graph->edges)
        marks[(outward ? edge->from : edge->to) - graph->routines.items] |=
            others[(outward ? edge->to : edge->from) - graph->routines.items];
    return any;
}

/* Takes out of `fitting` the routines that fail the condition. */
static void narrow(const struct matcher *matcher, const char *condition, bool *fitting)
{
    struct routine_graph *graph = matcher->graph;
    bool wanted = *condition != '!', known = true;
    condition += !wanted;
    SCOPED_FREE bool *marks = xcalloc(graph->routines.count, sizeof(bool));
    if (*condition == '>' || *condition == '<')
        known = mark_neighbours(matcher, condition, marks);
    else if (*condition != '=' && *condition != '\'')
        known = mark_kind(matcher, condition, marks);
    for (size_t i = 0; i < graph->routines.count; i++) {
        const struct routine *routine = &graph->routines.items[i];
        if (fitting[i] && *condition == '=')
            marks[i] = routine_graph_count(graph, routine, condition + 1);
        else if (fitting[i] && *condition == '\'' && routine->function != NO_FUNCTION)
            marks[i] = call_graph_text(graph->code, routine->function, condition + 1);
        fitting[i] &= known && marks[i] == wanted;
    }
}

static void apply_rule(struct matcher *matcher, const struct rule *rule)
{
    struct routine_graph *graph = matcher->graph;
    SCOPED_FREE bool *fitting = xcalloc(graph->routines.count, sizeof(bool));
    bool group = *rule->symbol == '*';
    if (!group && mark_kind(matcher, rule->symbol, fitting))
        return;
    memset(fitting, true, graph->routines.count);
    for (size_t i = 0; i < MAX_CONDITIONS && rule->conditions[i]; i++)
        narrow(matcher, rule->conditions[i], fitting);
    size_t count = 0;
    for (size_t i = 0; i < graph->routines.count; i++)
        count += fitting[i];
    /* The threaded runtime has the scavenging code twice, for collecting alone and in parallel. */
    size_t most = strncmp(rule->symbol, "scavenge_", strlen("scavenge_")) ? 1 : 2;
    for (size_t i = 0; i < graph->routines.count; i++)
        if (fitting[i] && group)
            graph->routines.items[i].groups |= 1U << matcher->group_count;
        else if (fitting[i] && count <= most)
            routine_graph_name(graph, &graph->routines.items[i], "%s", rule->symbol);
    if (group)
        matcher->groups[matcher->group_count++] = rule->symbol;
}

void routine_rules_apply(struct routine_graph *graph)
{
    struct matcher matcher = {.graph = graph};
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++)
        apply_rule(&matcher, &rules[i]);
}
