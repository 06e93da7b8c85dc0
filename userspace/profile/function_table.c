#include "userspace/profile/function_table.h"

static void add_calls(struct function_table *table, const struct view *view, const struct view_stack *stack,
                      uint64_t weight, uint64_t samples)
{
    for (uint32_t i = 1; i < stack->depth; i++) {
        uint32_t caller = view->counts_as.items[stack->frames[view->inverted ? i : i - 1]];
        uint32_t callee = view->counts_as.items[stack->frames[view->inverted ? i - 1 : i]];
        bool added;
        uint64_t *index = map_upsert(&table->call_index, (uint64_t)caller << 32 | callee, &added);
        if (added) {
            *index = table->calls.count;
            VEC_PUSH(&table->calls, (struct function_call){.caller = caller, .callee = callee});
        }
        struct function_call *call = &table->calls.items[*index];
        if (call->last_stack != table->stacks) {
            call->last_stack = table->stacks;
            call->weight += weight;
            call->samples += samples;
        }
    }
}

void function_table_add_stack(struct function_table *table, const struct view *view, const struct view_stack *stack,
                              uint64_t weight, uint64_t samples)
{
    while (table->rows.count < view->frames.count)
        VEC_PUSH(&table->rows, (struct function_row){.frame = (uint32_t)table->rows.count});
    VEC_RESIZE(&table->last_stack, table->rows.count);
    struct function_row *rows = table->rows.items;
    uint64_t *last_stack = table->last_stack.items, this_stack = ++table->stacks;
    for (const uint32_t *frame = stack->frames, *end = frame + stack->depth; frame < end; frame++) {
        uint32_t id = view->counts_as.items[*frame];
        if (last_stack[id] != this_stack) {
            last_stack[id] = this_stack;
            rows[id].total += weight;
            rows[id].total_samples += samples;
        }
    }
    struct function_row *leaf = &rows[view->counts_as.items[stack->frames[stack->leaf]]];
    leaf->self += weight;
    leaf->self_samples += samples;
    leaf->inferred += stack->inferred ? weight : 0;
    leaf->guessed += stack->guessed ? weight : 0;
    table->weight += weight;
    table->samples += samples;
    if (table->with_calls)
        add_calls(table, view, stack, weight, samples);
}

void function_table_add(struct function_table *table, struct view *view)
{
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        struct view_stack stack = view_stack(view, sample);
        function_table_add_stack(table, view, &stack, sample->weight, profile_sample_count(view->profile, sample));
    }
}

void function_table_deinit(struct function_table *table)
{
    VEC_DEINIT(&table->rows);
    VEC_DEINIT(&table->calls);
    VEC_DEINIT(&table->last_stack);
    map_deinit(&table->call_index);
    *table = (struct function_table){.with_calls = table->with_calls};
}

struct row_order {
    const struct view_frame *frames; /* NULL to order equal rows by id */
    enum function_order order;
};

static int compare_rows(const void *a, const void *b, void *context)
{
    const struct row_order *ordering = context;
    const struct function_row *first = a, *second = b;
    int by_self = COMPARE(second->self, first->self), by_total = COMPARE(second->total, first->total);
    if (ordering->order == FUNCTION_ORDER_SELF && (by_self || by_total))
        return by_self ?: by_total;
    if (ordering->order == FUNCTION_ORDER_TOTAL && (by_self || by_total))
        return by_total ?: by_self;
    if (!ordering->frames)
        return COMPARE(first->frame, second->frame);
    return strcmp(ordering->frames[first->frame].name, ordering->frames[second->frame].name);
}

static void sort_rows(function_rows *rows, struct row_order ordering)
{
    if (rows->count > 1)
        qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, &ordering);
}

void function_table_list(const struct function_table *table, const struct view *view, enum function_order order,
                         function_rows *rows)
{
    enum frame_role role =
        view->query.by == UNIT_CLOSURE && event_kinds[view->event].unit == IN_BYTES ? FRAME_CLOSURE : FRAME_CODE;
    rows->count = 0;
    VEC_FOR_EACH (row, &table->rows)
        if (row->total_samples && view->frames.items[row->frame].role == role)
            VEC_PUSH(rows, *row);
    sort_rows(rows, (struct row_order){view->frames.items, order});
}

void function_table_callers(const struct function_table *table, uint32_t frame, function_rows *rows)
{
    rows->count = 0;
    VEC_FOR_EACH (call, &table->calls)
        if (call->callee == frame)
            VEC_PUSH(rows, (struct function_row){
                               .frame = call->caller, .total = call->weight, .total_samples = call->samples});
    sort_rows(rows, (struct row_order){.order = FUNCTION_ORDER_TOTAL});
}
