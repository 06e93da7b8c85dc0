/* Which closures a stack holds, and whom a sample is charged to, on built stacks and profiles. */
#include "tests/unit/unit.h"

#include "base/buffer.h"
#include "bpf/layout.h"
#include "userspace/profile/view.h"
#include "userspace/recording/writer.h"
#include "userspace/unwind/held_closures.h"

/* An info pointer here spells out its frame: its type, its slots, and a bit for each that is no pointer. */
#define INFO(type, slots, dead) (0x70000000ULL + ((type) << 20) + ((dead) << 14) + ((slots) << 8))
#define WORD_ROOT(index) (CLOSURE_ROOT_REGISTERS + (index))

static frame_shape load_shape(__attribute__((unused)) void *context, uint64_t info)
{
    return info >> 28 == 7 ? stg_frame_shape(info >> 20 & 0xff, info >> 8 & 0xfff, 0) : SHAPE_NOT_A_FRAME;
}

UNIT_TEST(only_live_slots_of_working_frames_hold_closures)
{
    const uint64_t code = 0x400000, small = INFO(CLOSURE_RET_SMALL, 2, 1), handler = INFO(CLOSURE_CATCH_FRAME, 1, 0),
                   update = INFO(CLOSURE_UPDATE_FRAME, 1, 0), stop = INFO(CLOSURE_STOP_FRAME, 0, 0);
    /* The first word is a half-built frame's, and one slot happens to look like a frame. */
    const uint64_t words[] = {1, small, update, 1, handler, 1, update, 1, stop};
    uint64_t frames[] = {code, small, handler, update, stop};
    const struct closure_head heads[] = {{100, 0},
                                         {101, WORD_ROOT(0)},
                                         {102, WORD_ROOT(2)},
                                         {103, WORD_ROOT(3)},
                                         {100, WORD_ROOT(3)},
                                         {104, WORD_ROOT(5)},
                                         {105, WORD_ROOT(7)},
                                         {106, UINT64_MAX}};
    struct record_header header = {.registers = {.rip = code, .rbp = 8}};
    struct stg_slice slice = {.address = 8, .words = words, .count = ARRAY_LENGTH(words)};
    struct snapshot snapshot = {.header = &header,
                                .closures = heads,
                                .closure_count = ARRAY_LENGTH(heads),
                                .threads = {{.slice_count = 1}},
                                .slices = {&slice, 1, 1}};
    struct stack stack = {
        .frames = {frames, ARRAY_LENGTH(frames), 0}, .first_stg_frame = 1, .thread = snapshot.threads};
    const struct code_lookup lookup = {.shapes = &(struct map){0}, .load_shape = load_shape};
    struct held_address found[MAX_HELD_CLOSURES];
    assert_int_equal(held_closures_find(&snapshot, &stack, &lookup, found), 3);
    assert_true(found[0].info == 100 && found[0].frame == 4);
    assert_true(found[1].info == 103 && found[1].frame == 3);
    assert_true(found[2].info == 105 && found[2].frame == 1);

    /* In C code the registers are no longer Haskell's. */
    header.registers.rip++;
    assert_int_equal(held_closures_find(&snapshot, &stack, &lookup, found), 3);
    assert_true(found[0].info == 103 && found[1].info == 100 && found[1].frame == 3);
}

enum {
    MAIN,
    RENDER,
    FACETS_LOCAL,
    FACETS,
    NAME_FIELD,
    RANK,
    NUB,
    ELEM,
    SORT,
    APPEND,
    METHOD,
    FROM_LIST,
    PARSE,
    UPDATE,
    END
};

static const struct {
    const char *package, *module, *function, *raw;
    uint8_t closure_type;
    int user;
} code[] = {
    [MAIN] = {"main", "Main", "Main.main", "", 0, END},
    [RENDER] = {"main", "Shop", "Shop.render", "", 0, END},
    [FACETS_LOCAL] = {"main", "Shop", "Shop.facets.go", "", CLOSURE_THUNK_FIRST, END},
    [FACETS] = {"main", "Shop", "Shop.facets", "", 0, END},
    [NAME_FIELD] = {"main", "Shop", "Shop.name", "", CLOSURE_FUN_STATIC, FACETS},
    [RANK] = {"main", "Shop", "Shop.rank", "", CLOSURE_FUN_STATIC, END},
    [NUB] = {"base", "Data.OldList", "Data.OldList.nub", "", CLOSURE_THUNK_FIRST, END},
    [ELEM] = {"base", "Data.OldList", "Data.OldList.elem_by", "", 0, END},
    [SORT] = {"base", "Data.OldList", "Data.OldList.sortBy", "", 0, RANK},
    [APPEND] = {"base", "GHC.Base", "GHC.Base.++", "", 0, RANK},
    [METHOD] = {"mtl", "State", "State.>>=", "State.$fMonadStateT1", 0, RANK},
    [PARSE] = {"aeson", "Parser", "Parser.object", "", 0, END},
    [FROM_LIST] = {"aeson", "KeyMap", "KeyMap.fromList", "", 0, RANK},
    [UPDATE] = {"rts", "", "stg_upd_frame", "stg_upd_frame_info", 0, END},
};

static struct error *feed(void *profile, const uint8_t *bytes, size_t length, __attribute__((unused)) bool starts)
{
    return profile_feed(profile, bytes, length);
}

/* `frames` are root first. They and `held` go up to END. */
static struct profile *profile_of(const uint32_t *frames, const struct held_closure *held)
{
    struct profile *profile = profile_create();
    struct recording_writer *writer = recording_writer_create((struct recording_sink){feed, profile});
    recording_begin_segment(writer, &(struct recording_segment){.period = {1}});
    recording_add_process(writer, &(struct recording_process){.name = "p"});
    for (uint32_t i = 0; i < END; i++) {
        struct name name = {.function = code[i].function,
                            .inlined = "",
                            .raw = code[i].raw,
                            .package = code[i].package,
                            .module = code[i].module,
                            .procedure_address = i,
                            .closure_type = code[i].closure_type,
                            .kind = i == UPDATE ? NAME_RTS : NAME_HASKELL,
                            .flags = i == UPDATE ? NAME_PLUMBING
                                     : i < NUB   ? NAME_OWN
                                                 : 0};
        recording_add_location(writer, &(struct recording_location){RECORDING_NONE, i, name});
    }
    for (uint32_t i = 0; i < END; i++)
        if (code[i].user != END)
            recording_add_own_user(writer, i, (uint32_t)code[i].user);
    struct recording_sample sample = {.weight = 1, .closure = RECORDING_NONE, .frames = frames, .held = held};
    while (held && held[sample.held_count].location != END)
        sample.held_count++;
    while (frames[sample.depth] != END)
        sample.depth++;
    recording_add_sample(writer, &sample);
    assert_ok(recording_flush(writer));
    recording_writer_destroy(writer);
    return profile;
}

/* `expected` is the stack without its process, or "" if the query drops it. A '?' follows an inferred owner. */
static void assert_shown(const uint32_t *frames, const struct held_closure *held, const char *option, const char *value,
                         const char *expected)
{
    SCOPED(profile_destroy_scoped) struct profile *profile = profile_of(frames, held);
    struct query query = {0};
    assert_ok(query_set(&query, option, value));
    SCOPED(view_destroy_scoped) struct view *view = view_create(profile, &query);
    SCOPED_BUFFER struct buffer text = {0};
    struct view_stack stack = view->samples.count ? view_stack(view, view_sample(view, 0)) : (struct view_stack){0};
    for (uint32_t i = 1; i < stack.depth; i++)
        buffer_printf(&text, "%s%s", i > 1 ? ";" : "", view->frames.items[stack.frames[i]].name);
    buffer_printf(&text, "%s", stack.inferred ? "?" : "");
    assert_string_equal((char *)text.bytes, expected);
}

#define STACK(...) ((const uint32_t[]){__VA_ARGS__, END})
#define ALL_HELD(...) ((const struct held_closure[]){__VA_ARGS__, {END, 0}})
#define HELD(location, frame) ALL_HELD({location, frame})
#define ASSERT_OWNER(frames, held, expected) assert_shown(frames, held, "by", "owner", expected)

UNIT_TEST(the_nearest_frame_or_closure_owns_the_sample)
{
    ASSERT_OWNER(STACK(MAIN, FACETS_LOCAL, ELEM), NULL, "Shop.facets");
    ASSERT_OWNER(STACK(MAIN, RENDER, UPDATE, NUB, ELEM), HELD(FACETS_LOCAL, 3), "Shop.facets?");
    ASSERT_OWNER(STACK(MAIN, NUB, RENDER, ELEM), HELD(FACETS_LOCAL, 1), "Shop.render");
    ASSERT_OWNER(STACK(MAIN, RENDER, ELEM), HELD(FACETS_LOCAL, 1), "Shop.render");
    ASSERT_OWNER(STACK(MAIN, FACETS, NUB), HELD(FACETS_LOCAL, 2), "Shop.facets");
    ASSERT_OWNER(STACK(MAIN, RENDER, NUB), HELD(NUB, 2), "Shop.render");
    ASSERT_OWNER(STACK(NUB, ELEM), NULL, "[no owner]");
}

UNIT_TEST(a_function_that_was_passed_stands_for_whoever_passed_it)
{
    ASSERT_OWNER(STACK(MAIN, UPDATE, NUB), HELD(NAME_FIELD, 2), "Shop.facets?");
    ASSERT_OWNER(STACK(MAIN, UPDATE, NUB), HELD(RANK, 2), "Main.main");
}

UNIT_TEST(an_append_works_for_whoever_made_its_second_list)
{
    const uint32_t *frames = STACK(MAIN, UPDATE, NUB, ELEM);
    ASSERT_OWNER(frames, ALL_HELD({APPEND, 2}, {RENDER, 2}, {FACETS_LOCAL, 2}), "Shop.facets?");
    ASSERT_OWNER(frames, ALL_HELD({APPEND, 2}, {FACETS, 2}, {FACETS_LOCAL, 2}, {RENDER, 2}), "Shop.render?");
    /* No append holds them; or the second is another frame's, or a library's. */
    ASSERT_OWNER(frames, ALL_HELD({NUB, 2}, {RENDER, 2}, {FACETS_LOCAL, 2}), "Shop.render?");
    ASSERT_OWNER(frames, ALL_HELD({APPEND, 3}, {RENDER, 3}, {FACETS_LOCAL, 2}), "Shop.render?");
    ASSERT_OWNER(frames, ALL_HELD({APPEND, 2}, {RENDER, 2}, {NUB, 2}, {FACETS_LOCAL, 2}), "Shop.render?");
}

UNIT_TEST(library_code_belongs_to_its_only_caller)
{
    ASSERT_OWNER(STACK(MAIN, SORT, ELEM), NULL, "Shop.rank?");
    ASSERT_OWNER(STACK(MAIN, NUB, UPDATE, SORT), NULL, "Shop.rank?");
    ASSERT_OWNER(STACK(RANK, SORT), NULL, "Shop.rank");
    /* Another library function called it; or it is one that all libraries call. */
    ASSERT_OWNER(STACK(MAIN, NUB, SORT), NULL, "Main.main");
    ASSERT_OWNER(STACK(MAIN, UPDATE, APPEND), NULL, "Main.main");
    ASSERT_OWNER(STACK(MAIN, METHOD), NULL, "Main.main");
    /* Its own package forces it, and so may have built it. */
    ASSERT_OWNER(STACK(MAIN, UPDATE, FROM_LIST), NULL, "Shop.rank?");
    ASSERT_OWNER(STACK(MAIN, PARSE, UPDATE, FROM_LIST), NULL, "Main.main");
}

UNIT_TEST(every_choice_counts_an_inferred_owner)
{
    const uint32_t *frames = STACK(RENDER, UPDATE, NUB, ELEM);
    const struct held_closure *held = HELD(FACETS_LOCAL, 3);
    assert_shown(frames, held, "by", "function", "Shop.render;[for Shop.facets];Data.OldList.nub;Data.OldList.elem_by");
    assert_shown(frames, held, "by", "module", "Shop;[for Shop];Data.OldList");
    assert_shown(frames, held, "focus", "facets", "[for Shop.facets];Data.OldList.nub;Data.OldList.elem_by");
    assert_shown(frames, held, "ignore", "facets", "");
    assert_shown(frames, held, "hide", "facets", "Shop.render;Data.OldList.nub;Data.OldList.elem_by");
    assert_shown(frames, held, "raw", NULL, "Shop.render;stg_upd_frame_info;Data.OldList.nub;Data.OldList.elem_by");
    assert_shown(frames, held, "split", "owner",
                 "owner:Shop.facets;Shop.render;[for Shop.facets];Data.OldList.nub;Data.OldList.elem_by");
    assert_shown(frames, held, "own", "Data", "Shop.render;Data.OldList.nub;Data.OldList.elem_by");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_live_slots_of_working_frames_hold_closures),
        cmocka_unit_test(the_nearest_frame_or_closure_owns_the_sample),
        cmocka_unit_test(a_function_that_was_passed_stands_for_whoever_passed_it),
        cmocka_unit_test(an_append_works_for_whoever_made_its_second_list),
        cmocka_unit_test(library_code_belongs_to_its_only_caller),
        cmocka_unit_test(every_choice_counts_an_inferred_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
