#include "symbolize/rts/routine_families.h"

enum {
    WORD = 8,
    FIRST_PATTERN = 3, /* those below have a bitmap, and no routine */
};

/* The standard patterns of arguments, by the number that a function's table gives them. */
static const char *const patterns[] = {"",    "n",   "p",   "f",    "d",     "l",      "v16",     "v32",     "v64",
                                       "nn",  "np",  "pn",  "pp",   "nnn",   "nnp",    "npn",     "npp",     "pnn",
                                       "pnp", "ppn", "ppp", "pppp", "ppppp", "pppppp", "ppppppp", "pppppppp"};

static bool refers_to_type(const struct routine_graph *graph, const struct routine *routine, uint8_t type)
{
    VEC_FOR_EACH (edge, &graph->edges)
        if (edge->from == routine && edge->to->table.type == type)
            return true;
    return false;
}

/* stg_ap_2_upd and stg_sel_0_upd. Of the runtime's thunks with only pointers, just these push an update frame. */
static void name_thunks(struct routine_graph *graph)
{
    VEC_FOR_EACH (routine, &graph->routines) {
        const struct info_table *table = &routine->table;
        if (!closure_is_thunk(table->type) || !refers_to_type(graph, routine, CLOSURE_UPDATE_FRAME))
            continue;
        if (table->type == CLOSURE_THUNK_SELECTOR)
            routine_graph_name(graph, routine, "stg_sel_%u_upd_info",
                               (unsigned)routine_graph_fields(graph, routine).selected_field);
        else if (table->pointers && table->pointers == table->payload_words)
            routine_graph_name(graph, routine, "stg_ap_%u_upd_info", table->pointers);
    }
}

/* stg_ap_pv, given a closure that is no function, stops the program with the message "stg_ap_pv_ret". */
static void name_apply_frame(struct routine_graph *graph, struct routine *frame, uint64_t text_address)
{
    struct cursor text = image_cursor(graph->code->image, text_address);
    const char *message;
    if (frame->table.type != CLOSURE_RET_SMALL || !cursor_string(&text, &message) ||
        strncmp(message, "stg_ap_", strlen("stg_ap_")) != 0)
        return;
    const char *pattern = message + strlen("stg_ap_");
    int length = (int)strspn(pattern, "vfdlnp0123456789");
    if (strcmp(pattern + length, "_ret") != 0)
        return;
    routine_graph_name(graph, frame, "stg_ap_%.*s_info", length, pattern);
    /* Its fast entry builds partial applications itself, and leaves all else to the frame's code. */
    VEC_FOR_EACH (edge, &graph->edges)
        if (edge->to == frame && edge->use == SCAN_JUMP && !edge->from->table.type &&
            refers_to_type(graph, edge->from, CLOSURE_PAP))
            routine_graph_name(graph, edge->from, "stg_ap_%.*s_fast", length, pattern);
}

static uint64_t array_item(const struct routine_graph *graph, uint64_t array_address, size_t index)
{
    return relocations_target(graph->relocations, array_address + index * WORD).address;
}

/* Two arrays have a routine for each pattern: one to load the arguments from the stack, and one to save them there. */
static void name_pattern_array(struct routine_graph *graph, const struct routine_datum *array)
{
    struct routine *members[ARRAY_LENGTH(patterns)];
    for (size_t i = 0; i < FIRST_PATTERN; i++)
        if (array_item(graph, array->address, i))
            return;
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        if (!(members[i] = routine_graph_entered(graph, array_item(graph, array->address, FIRST_PATTERN + i))))
            return;
    bool saves = refers_to_type(graph, members[0], CLOSURE_RET_FUN);
    for (size_t i = 0; i < ARRAY_LENGTH(patterns); i++)
        routine_graph_name(graph, members[i], "%s%s", saves ? "stg_stk_save_" : "stg_ap_stk_", patterns[i]);
    if (saves)
        routine_graph_name(graph, array->user, "__stg_gc_fun");
}

void routine_families_name(struct routine_graph *graph)
{
    name_thunks(graph);
    VEC_FOR_EACH (datum, &graph->data) {
        name_apply_frame(graph, datum->user, datum->address);
        name_pattern_array(graph, datum);
    }
}
