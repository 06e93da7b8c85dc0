#include "symbolize/rts/routine_names.h"

#include "symbolize/rts/linker_table.h"
#include "symbolize/rts/routine_families.h"
#include "symbolize/rts/routine_rules.h"

struct routine_names {
    struct routine_graph graph;
};

/* The threaded runtime has the collector twice. The copy that works alone need not lock the selectors it evaluates. */
static struct routine *sequential_evacuate(struct routine_graph *graph)
{
    struct routine *copies[2] = {0};
    size_t locks[2] = {0};
    VEC_FOR_EACH (edge, &graph->edges) {
        if (!routine_is(edge->from, "evacuate") || !routine_is(edge->to, "eval_thunk_selector"))
            continue;
        size_t copy = copies[0] && copies[0] != edge->from;
        copies[copy] = edge->from;
        locks[copy] = routine_graph_count(graph, edge->to, "xchg") + routine_graph_count(graph, edge->to, "cmpxchg");
    }
    return !copies[1] || locks[0] == locks[1] ? NULL : copies[locks[1] < locks[0]];
}

/* Its functions have symbols of their own, and each is known by calling one that was renamed before it. */
static void rename_sequential_copy(struct routine_graph *graph)
{
    static const struct {
        const char *symbol, *callee, *renamed;
    } steps[] = {
        {"scavenge_block", "evacuate1", "scavenge_block1"},
        {"scavenge_stack", "evacuate1", "scavenge_stack1"},
        {"scavenge_loop", "evacuate1", "scavenge_loop1"},
        {"scavenge_mutable_list", "evacuate1", "scavenge_mutable_list1"},
        {"scavenge_capability_mut_lists", "scavenge_mutable_list1", "scavenge_capability_mut_Lists1"},
    };
    struct routine *evacuate = sequential_evacuate(graph);
    if (!evacuate)
        return;
    evacuate->symbol = "evacuate1";
    for (size_t i = 0; i < ARRAY_LENGTH(steps); i++)
        VEC_FOR_EACH (edge, &graph->edges)
            if (routine_is(edge->from, steps[i].symbol) && routine_is(edge->to, steps[i].callee))
                edge->from->symbol = steps[i].renamed;
}

struct routine_names *routine_names_create(const struct rts_code *code, struct relocations *relocations)
{
    struct routine_names *names = xcalloc(1, sizeof(*names));
    struct routine_graph *graph = &names->graph;
    routine_graph_init(graph, code, relocations);
    VEC_FOR_EACH (routine, &graph->routines)
        if (routine->function != NO_FUNCTION)
            routine->symbol = code->functions[routine->function].name;
    linker_table_name_routines(graph);
    routine_families_name(graph);
    routine_rules_apply(graph);
    rename_sequential_copy(graph);
    return names;
}

void routine_names_destroy(struct routine_names *names)
{
    if (names)
        routine_graph_deinit(&names->graph);
    free(names);
}

bool routine_names_find(const struct routine_names *names, uint64_t address, struct named_routine *found)
{
    const struct routine *routine = routine_graph_holder(&names->graph, address);
    if (routine)
        *found = (struct named_routine){routine->table, routine->end_address, routine->symbol};
    return routine;
}
