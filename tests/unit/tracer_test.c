#include "tests/unit/built_image.h"
#include "tests/unit/unit.h"
#include "userspace/heap/trace.h"

enum {
    MAX_OBJECTS = 300,
    MAX_FIELDS = 4,
    NONE = -1,
};

struct random_heap {
    int count, root_count, roots[MAX_FIELDS];
    struct {
        int field_count, fields[MAX_FIELDS + 1]; /* the last may be the value of a weak pointer whose key it is */
        uint64_t address, bytes;
    } objects[MAX_OBJECTS];
};

static uint64_t bytes_reached(const struct random_heap *heap, int without)
{
    bool seen[MAX_OBJECTS] = {0};
    int pending[(MAX_OBJECTS + 1) * (MAX_FIELDS + 1)], count = heap->root_count;
    uint64_t bytes = 0;
    memcpy(pending, heap->roots, sizeof(heap->roots));
    while (count) {
        int next = pending[--count];
        if (next == without || seen[next])
            continue;
        seen[next] = true;
        bytes += heap->objects[next].bytes;
        for (int i = 0; i < heap->objects[next].field_count; i++)
            pending[count++] = heap->objects[next].fields[i];
    }
    return bytes;
}

/* Near neighbours make deep trees and tight loops, and far ones make edges that cross them. */
static int random_target(const struct random_heap *heap, int from, uint64_t *seed)
{
    uint64_t choice = unit_random(seed) >> 8;
    return (int)((choice % 4 ? (uint64_t)(from + heap->count - 1) + choice / 4 % 5 : choice / 4) %
                 (uint64_t)heap->count);
}

/* Each object has a constructor of its own, named by its number. Gives the weak pointers' own bytes. */
static uint64_t build_random(struct random_heap *heap, struct heap_roots *roots, int most, uint64_t *seed)
{
    built_reset(32);
    heap->count = 1 + (int)(unit_random(seed) % (uint64_t)most);
    uint64_t indirection = built_table(CLOSURE_BLACKHOLE, 1, "", 0),
             weak = built_table(CLOSURE_WEAK, 1 | 4ULL << 32, "", 0);
    uint64_t nothing = BUILT_CLOSURE(built_table(CLOSURE_CONSTR_LAST, 0, "Nothing", 0)), weaks = 0, weak_bytes = 0;
    for (int i = 0; i < heap->count; i++) {
        char name[16];
        snprintf(name, sizeof(name), "%d", i);
        uint64_t pointers = unit_random(seed) % (MAX_FIELDS + 1), others = 1 + unit_random(seed) % 5;
        heap->objects[i].field_count = (int)pointers;
        heap->objects[i].bytes = (1 + pointers + others) * 8;
        heap->objects[i].address = BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, pointers | others << 32, name, 0));
        built.next_object += heap->objects[i].bytes - 8;
    }
    for (int i = 0; i < heap->count; i++) {
        for (int field = 0; field < heap->objects[i].field_count; field++) {
            int target = heap->objects[i].fields[field] = random_target(heap, i, seed);
            uint64_t pointer = heap->objects[target].address + 1;
            built_word(heap->objects[i].address)[1 + field] =
                unit_random(seed) % 5 ? pointer : BUILT_OBJECT(indirection, pointer);
        }
        if (unit_random(seed) % 10 == 0) {
            int value = heap->objects[i].fields[heap->objects[i].field_count++] = random_target(heap, i, seed);
            weaks = BUILT_OBJECT(weak, nothing, heap->objects[i].address, heap->objects[value].address, nothing, weaks);
            weak_bytes += 48;
        }
    }
    VEC_PUSH(&roots->weak_lists, weaks);
    heap->root_count = 1 + (int)(unit_random(seed) % MAX_FIELDS);
    for (int i = 0; i < heap->root_count; i++) {
        heap->roots[i] = (int)(unit_random(seed) % (uint64_t)heap->count);
        VEC_PUSH(&roots->stable_pointers, heap->objects[heap->roots[i]].address);
    }
    return weak_bytes;
}

/* The bytes of the paths that pass through a class of this name. */
static uint64_t held_by(const struct heap_analysis *analysis, const char *name)
{
    uint64_t bytes = 0;
    for (uint32_t path = 1; path < analysis->path_count; path++) {
        uint32_t at = path;
        while (at && strcmp(analysis->classes[analysis->paths[at].class].name, name) != 0)
            at = analysis->paths[at].parent;
        bytes += at ? analysis->paths[path].bytes : 0;
    }
    return bytes;
}

static const struct heap_analysis *analyse(struct heap_roots *roots)
{
    SCOPED(heap_image_deinit) struct heap_image image;
    struct heap_analysis *analysis = built_analysis();
    built_copy(&image);
    heap_analyse(&image, roots, analysis);
    heap_roots_deinit(roots);
    assert_true(heap_analysis_is_sound(analysis));
    return analysis;
}

UNIT_TEST(a_frame_holds_what_removing_its_object_would_free)
{
    static struct random_heap heap;
    uint64_t seed = 19;
    for (int round = 0; round < 500; round++) {
        struct heap_roots roots = {0};
        uint64_t weak_bytes = build_random(&heap, &roots, HEAP_MAX_DEPTH - 1, &seed), live = bytes_reached(&heap, NONE);
        const struct heap_analysis *analysis = analyse(&roots);
        assert_int_equal(analysis->live_bytes, live + weak_bytes);
        assert_int_equal(analysis->unknown_objects, 0);
        for (int i = 0; i < heap.count; i++) {
            char name[16];
            snprintf(name, sizeof(name), "%d", i);
            assert_int_equal(held_by(analysis, name), live - bytes_reached(&heap, i));
        }
    }
}

UNIT_TEST(so_does_a_node_of_the_dominator_tree_in_a_larger_heap)
{
    static struct random_heap heap;
    uint64_t seed = 1019, largest_share = 0;
    for (int round = 0; round < 150; round++) {
        SCOPED(heap_roots_deinit) struct heap_roots roots = {0};
        SCOPED(heap_image_deinit) struct heap_image image;
        SCOPED(heap_graph_deinit) struct heap_graph graph;
        build_random(&heap, &roots, MAX_OBJECTS, &seed);
        built_copy(&image);
        heap_graph_init(&graph, &image, &roots, built_analysis());
        uint64_t retained[2 * MAX_OBJECTS + 8] = {0}, live = bytes_reached(&heap, NONE);
        for (uint32_t node = (uint32_t)graph.nodes.count; node-- > 1;) {
            retained[node] += heap_graph_bytes(&graph, node);
            retained[graph.dominators[node]] += retained[node];
            const struct heap_class *class = heap_graph_describe(&graph, node);
            if (closure_is_constructor(class->type)) {
                assert_int_equal(retained[node], live - bytes_reached(&heap, (int)strtol(class->name, NULL, 10)));
                largest_share = MAX(largest_share, retained[node]);
            }
        }
    }
    assert_true(largest_share > 5000);
}

static uint64_t constant_of(uint64_t value)
{
    uint64_t code = built_table(CLOSURE_THUNK_STATIC, 0, "", 0);
    return BUILT_CLOSURE(built_table(CLOSURE_IND_STATIC, 1, "", 0), value, 0, code);
}

UNIT_TEST(a_constant_is_live_only_if_live_code_refers_to_it)
{
    built_reset(1);
    uint64_t box = built_table(CLOSURE_CONSTR_FIRST, 1, "Box", 0);
    uint64_t shared = BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 1ULL << 32, "Shared", 0), 7);
    uint64_t used = constant_of(BUILT_OBJECT(box, shared));
    constant_of(BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 1ULL << 32, "Dead", 0), 7));
    uint64_t references = BUILT_CLOSURE(box, used);
    struct heap_roots roots = {0};
    VEC_PUSH(&roots.stable_pointers, BUILT_OBJECT(built_table(CLOSURE_THUNK_FIRST, 1, "", references), 0, shared));
    const struct heap_analysis *analysis = analyse(&roots);
    assert_int_equal(analysis->live_bytes, 24 + 16 + 16);
    assert_int_equal(held_by(analysis, "Box"), 16);
    assert_int_equal(held_by(analysis, "[several holders]"), 16);
    assert_int_equal(held_by(analysis, "Dead"), 0);
}

UNIT_TEST(runs_fold_but_a_record_keeps_the_list_that_it_holds)
{
    built_reset(8);
    uint64_t cell = built_table(CLOSURE_CONSTR_FIRST, 2, "Cell", 0),
             record = built_table(CLOSURE_CONSTR_FIRST, 1, "Record", 0);
    uint64_t nil = BUILT_CLOSURE(built_table(CLOSURE_CONSTR_LAST, 0, "Nil", 0)), list = nil;
    for (int i = 0; i < 100; i++) {
        uint64_t inner = BUILT_OBJECT(cell, nil, nil);
        inner = BUILT_OBJECT(cell, nil, inner);
        inner = BUILT_OBJECT(record, inner);
        list = BUILT_OBJECT(cell, inner, list);
    }
    struct heap_roots roots = {0};
    VEC_PUSH(&roots.stable_pointers, list);
    const struct heap_analysis *analysis = analyse(&roots);
    assert_int_equal(analysis->path_count, 5);
    assert_int_equal(held_by(analysis, "Record"), 100 * (16 + 24 + 24));
}

UNIT_TEST(wild_pointers_and_cycles_are_counted_and_end_nothing)
{
    built_reset(1);
    uint64_t indirection = built_table(CLOSURE_IND, 1, "", 0), selector = built_table(CLOSURE_THUNK_SELECTOR, 0, "", 0);
    uint64_t loop = BUILT_OBJECT(indirection, built.next_object),
             selection = BUILT_OBJECT(selector, 0, built.next_object);
    uint64_t huge = BUILT_OBJECT(built_table(CLOSURE_SMALL_ARRAY_FIRST, 0, "", 0), 1ULL << 36),
             no_table = BUILT_OBJECT(12345, 0);
    uint64_t free_block = BUILT_OBJECTS + 8ULL * RTS_BLOCK_BYTES;
    struct heap_roots roots = {0};
    VEC_PUSH(&roots.stable_pointers, BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 6, "Six", 0), loop, selection, huge,
                                                  no_table, free_block, UINT64_MAX));
    const struct heap_analysis *analysis = analyse(&roots);
    assert_int_equal(analysis->unknown_objects, 4);
    assert_int_equal(analysis->live_objects, 3);
}

UNIT_TEST(a_register_adds_what_nothing_else_holds_and_takes_nothing_away)
{
    built_reset(1);
    uint64_t held = BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 1ULL << 32, "Held", 0), 7);
    uint64_t fresh = BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 1, "Fresh", 0), held);
    uint64_t stale =
        BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 1, "Stale", 0), BUILT_OBJECTS + 8ULL * RTS_BLOCK_BYTES);
    uint64_t stop = BUILT_OBJECT(built_table(CLOSURE_STOP_FRAME, 0, "", 0));
    struct heap_roots roots = {0};
    VEC_PUSH(&roots.stable_pointers, held);
    VEC_PUSH(&roots.running,
             (struct running_thread){.chunk_end = stop + 8, .sp = stop, .registers = {fresh, stale, held, 5}});
    const struct heap_analysis *analysis = analyse(&roots);
    assert_int_equal(held_by(analysis, "[running code]"), 16);
    assert_int_equal(held_by(analysis, "[stable pointers]"), 16);
    assert_int_equal(analysis->live_bytes, 32);
    assert_int_equal(analysis->unknown_objects, 0);
}

UNIT_TEST(a_result_with_a_bad_index_is_refused)
{
    built_reset(1);
    struct heap_roots roots = {0};
    VEC_PUSH(&roots.stable_pointers, BUILT_OBJECT(built_table(CLOSURE_CONSTR_FIRST, 1ULL << 32, "One", 0), 1));
    struct heap_analysis *analysis = (struct heap_analysis *)analyse(&roots);
    analysis->paths[2].parent = 2;
    assert_false(heap_analysis_is_sound(analysis));
    analysis->paths[2] = (struct heap_path){1, analysis->class_count, 0};
    assert_false(heap_analysis_is_sound(analysis));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_holds_what_removing_its_object_would_free),
        cmocka_unit_test(so_does_a_node_of_the_dominator_tree_in_a_larger_heap),
        cmocka_unit_test(a_constant_is_live_only_if_live_code_refers_to_it),
        cmocka_unit_test(runs_fold_but_a_record_keeps_the_list_that_it_holds),
        cmocka_unit_test(wild_pointers_and_cycles_are_counted_and_end_nothing),
        cmocka_unit_test(a_register_adds_what_nothing_else_holds_and_takes_nothing_away),
        cmocka_unit_test(a_result_with_a_bad_index_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
