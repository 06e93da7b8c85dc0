#include "bpf/compiler_constructors.h"
#include "tests/unit/unit.h"
#include "userspace/compiler/system_tools.h"

static void read_declarations(const char *source, bool literate, struct declarations *declarations)
{
    struct source_text text;
    assert_ok(source_text_init(&text, (const uint8_t *)source, strlen(source), literate));
    declarations_init(declarations, &text);
    source_text_deinit(&text);
}

static void assert_declaration(const char *source, uint64_t line, uint64_t column, const char *expected)
{
    SCOPED(declarations_deinit) struct declarations declarations;
    read_declarations(source, false, &declarations);
    struct declaration_name name;
    assert_string_equal(declarations_name(&declarations, line, column, &name) ? name.text : "", expected);
}

UNIT_TEST(each_kind_of_declaration_has_its_name)
{
    static const char *const cases[][2] = {
        {"f, g :: Int", "f"},
        {"go' !n ~m = 1", "go'"},
        {"caf\xc3\xa9 x | x > 0 = 1", "caf\xc3\xa9"},
        {"x <+> y = 1", "(<+>)"},
        {"(<+>) :: a", "(<+>)"},
        {"(a, b) `plus` c = 1", "plus"},
        {"pattern Pair a b <- (a, b)", "Pair"},
        {"foreign import ccall unsafe \"sin\" sine :: Double", "sine"},
        {"instance {-# OVERLAPPING #-} (Show a,\n  Eq a) => Show (T a) where\n  show = x", "instance Show (T a)"},
        {"instance forall a. C a => D [a]", "instance D [a]"},
        {"deriving stock instance Eq a => Eq (T a)", "deriving Eq (T a)"},
        {"class Eq a => C a where", "class C"},
        {"newtype a :+: b = Sum a", "newtype (:+:)"},
        {"type family F (a :: K) where", "type family F"},
        {"type instance F Int = Bool", "type instance F Int"},
        {"makeLenses ''Config", "$(makeLenses ''Config)"},
        {"$(embed \"a password = 1\")", "$(embed)"},
        {"instance Has \"a password\" T", "instance Has T"},
        {"infixl 5 <+>", ""},
        {"import Data.List", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_declaration(cases[i][0], 1, 1, cases[i][1]);
}

UNIT_TEST(a_derived_instance_is_named_by_its_place_in_the_clause)
{
    const char *source = "data T a = A Int\n  deriving (Eq, Data.Ord)\n  deriving anyclass ToJSON\n";
    assert_declaration(source, 1, 14, "data T");
    assert_declaration(source, 2, 13, "deriving Eq T");
    assert_declaration(source, 2, 17, "deriving Data.Ord T");
    assert_declaration(source, 3, 21, "deriving ToJSON T");
}

UNIT_TEST(what_only_looks_like_a_declaration_starts_none)
{
    const char *source = "{-# LANGUAGE CPP #-}\nmodule A.B (\nelsewhere\n) where\nfirst = '\"' : \"{-\" ++\n"
                         "-- comment = 1\n{- hidden = 1\nhidden = 2 -}\n#if 1\n  [text|\nquoted = 1\n|] -->\n  more\n"
                         "{-# RULES \"r\" second = first #-}\nsecond = [x|x<-xs]\nthird = 3\n";
    static const char *const expected[] = {"",      "",      "",      "",      "first", "",       "",      "", "",
                                           "first", "first", "first", "first", "",      "second", "third", ""};
    for (size_t i = 0; i < ARRAY_LENGTH(expected); i++)
        assert_declaration(source, i + 1, 3, expected[i]);
    assert_declaration("f = [x|\n  x <- xs]\ng = 1", 3, 1, "g");
    assert_declaration(source, 0, 0, "");
    assert_declaration(source, UINT64_MAX, UINT64_MAX, "");
}

UNIT_TEST(literate_and_indented_modules_have_declarations_too)
{
    SCOPED(declarations_deinit) struct declarations declarations;
    read_declarations("prose = 1\n\n> module\n>   L where\n> f = 1 +\n>   $(lift 2)\n> g = 2\n", true, &declarations);
    struct declaration_name name;
    assert_string_equal(declarations.module, "L");
    assert_true(declarations_name(&declarations, 6, 5, &name) && name.is_value);
    assert_string_equal(name.text, "f");
    assert_true(declarations_splice(&declarations, 6, 5, &name));
    assert_string_equal(name.text, "lift");
    assert_declaration("module M where\n  f = 1\n  g = 2\n", 3, 3, "g");
}

UNIT_TEST(a_local_binder_is_told_from_the_declarations_own)
{
    SCOPED(declarations_deinit) struct declarations declarations;
    read_declarations("f x = go\n  where go = x\na <+> b = a\n", false, &declarations);
    static const struct {
        uint64_t line, column;
        bool is_local;
    } cases[] = {{1, 1, false}, {1, 3, true}, {2, 9, true}, {3, 3, false}, {3, 7, true}};
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct declaration_name name;
        assert_true(declarations_name(&declarations, cases[i].line, cases[i].column, &name));
        assert_int_equal(name.is_local, cases[i].is_local);
    }
}

/* `modules` are from the root on, and "plugin" stands for a plugin's frame. */
static struct phase_search search_of(const char *modules)
{
    struct phase_search search = {0};
    SCOPED_FREE char *copy = xstrdup(modules);
    char *rest = copy;
    for (char *module; (module = strsep(&rest, " "));)
        phases_see_frame(&search, strcmp(module, "plugin") ? phases_meaning_of(&(struct name){.module = module})
                                                           : (struct frame_meaning){.plugin = 7});
    return search;
}

UNIT_TEST(the_outermost_phase_wins)
{
    assert_string_equal(search_of("GHC.Driver.Main GHC.HsToCore GHC.Tc.Utils.Monad GHC.Iface.Load").phase, "Desugar");
    assert_string_equal(search_of("GHC.Core.Opt.Pipeline GHC.Core.Opt.OccurAnal").phase, "Simplifier");
    assert_string_equal(search_of("GHC.Core.Opt.Pipeline GHC.HsToCore").phase, "Simplifier");
    assert_null(search_of("GHC.Driver.Main GHC.Core.Opt.OccurAnal").phase);
    assert_null(search_of("GHC.Tcx ~GHC.Tc.Module TcRnDriver").phase);
    assert_int_equal(search_of("GHC.Tc.Solver plugin GHC.Tc.Gen.Splice").plugin, 7);
    assert_true(search_of("GHC.Tc.Module GHC.Tc.Gen.Splice plugin").in_splice);
    assert_int_equal(search_of("GHC.Tc.Module GHC.Tc.Gen.Splice plugin").plugin, 0);
}

UNIT_TEST(only_ghcs_own_constructors_are_followed)
{
    static const struct {
        char description[GHC_DESCRIPTION_BYTES];
        enum ghc_kind kind;
    } cases[] = {
        {"ghc:GHC.Types.Var.Id", GHC_ID},          {"ghc-9.10.3-inplace:GHC.Types.SrcLoc.RealSrcSpan'", GHC_SPAN},
        {"ghc-prim:GHC.Types.Module", GHC_OTHER},  {"main:Shop.Name", GHC_OTHER},
        {"ghc:GHC.Types.Var.Identity", GHC_OTHER},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        assert_int_equal(ghc_kind_of_description(cases[i].description), cases[i].kind);
}

UNIT_TEST(a_tool_belongs_to_the_module_whose_object_it_writes)
{
    assert_string_equal(system_tools_phase("/usr/bin/x86_64-linux-gnu-as --64"), "systool:as");
    assert_string_equal(system_tools_phase("x86_64-linux-gnu-gcc-12 -E A.hs"), "systool:cpp");
    assert_string_equal(system_tools_phase("/usr/bin/ld.gold -o app"), "systool:linker");
    assert_null(system_tools_phase("alias -o A.o"));

    SCOPED(compiler_run_deinit) struct compiler_run run = {0};
    run.package = strings_intern(&run.names, "parsec");
    *map_upsert(&run.package_by_module, strings_intern(&run.names, "Token"), NULL) = run.package;
    *map_upsert(&run.package_by_module, strings_intern(&run.names, "Text.Token"), NULL) = run.package;
    static const char *const cases[][2] = {
        {"as -o dist/build/Text/Token.dyn_o.tmp /tmp/ghc_1.s", "Text.Token"},
        {"as -o ./Token.o", "Token"},
        {"as -o dist/MyToken.o", ""},
        {"ld -o Token", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        const char *package, *module;
        system_tools_read(&run, cases[i][0], &package, &module);
        assert_string_equal(module, cases[i][1]);
        assert_string_equal(package, "parsec");
    }
}

static size_t count_dealt(struct estimates *estimates, const char *module, const char *name, size_t samples)
{
    size_t count = 0;
    while (samples--) {
        const struct seen_declaration *likely = estimates_deal(estimates, module);
        count += likely && !strcmp(likely->name, name);
    }
    return count;
}

UNIT_TEST(unnamed_work_is_dealt_in_proportion_to_named_work)
{
    for (uint64_t seed = 0, round = 0; round < 100; round++) {
        SCOPED(estimates_deinit) struct estimates estimates = {0};
        size_t large = 50 + unit_random(&seed) % 50, small = 20 + unit_random(&seed) % 50, once = 20;
        for (size_t i = 0; i < large + small + once; i++) {
            SCOPED_FREE char *rare = xasprintf("rare%zu", i);
            estimates_see(&estimates, "A", i < large ? "large" : i < large + small ? "small" : rare, "A.hs:1");
            estimates_see(&estimates, "B", "small", "B.hs:1");
        }
        size_t unnamed = 3 * (large + small + once);
        assert_in_range(count_dealt(&estimates, "A", "large", unnamed), 3 * (large - 8) - 2, 3 * (large - 8));
        assert_in_range(count_dealt(&estimates, "A", "small", unnamed), 3 * (small - 8) - 2, 3 * (small - 8) + 2);
    }
}

UNIT_TEST(little_evidence_is_not_stretched_far)
{
    SCOPED(estimates_deinit) struct estimates estimates = {0};
    for (int i = 0; i < 8; i++)
        estimates_see(&estimates, "A", "f", "A.hs:1");
    assert_int_equal(count_dealt(&estimates, "A", "f", 1000), 0);
    estimates_see(&estimates, "A", "f", "A.hs:1");
    assert_int_equal(count_dealt(&estimates, "A", "f", 1000), 12);
    estimates_see(&estimates, "A", "f", "A.hs:1");
    estimates_forget(&estimates, "A");
    assert_null(estimates_deal(&estimates, "A"));
    assert_true(phases_work_on_code("CodeGen") && phases_work_on_code("Desugar"));
    assert_false(phases_work_on_code("Renamer/typechecker") || phases_work_on_code("Plugin x") ||
                 phases_work_on_code("Loading code") || phases_work_on_code(""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_declaration_has_its_name),
        cmocka_unit_test(a_derived_instance_is_named_by_its_place_in_the_clause),
        cmocka_unit_test(what_only_looks_like_a_declaration_starts_none),
        cmocka_unit_test(literate_and_indented_modules_have_declarations_too),
        cmocka_unit_test(a_local_binder_is_told_from_the_declarations_own),
        cmocka_unit_test(the_outermost_phase_wins),
        cmocka_unit_test(only_ghcs_own_constructors_are_followed),
        cmocka_unit_test(a_tool_belongs_to_the_module_whose_object_it_writes),
        cmocka_unit_test(unnamed_work_is_dealt_in_proportion_to_named_work),
        cmocka_unit_test(little_evidence_is_not_stretched_far),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
