#include "base/memory.h"
#include "base/scope.h"
#include "symbolize/name.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_name_has_one_top_level_function)
{
    static const struct {
        const char *module, *function, *top_level;
    } cases[] = {
        {"Shop.Catalog", "Shop.Catalog.search.found", "Shop.Catalog.search"},
        {"Shop.Catalog", "Shop.Catalog.search", "Shop.Catalog.search"},
        {"Shop.Catalog", "~Shop.Catalog.search.go.step", "~Shop.Catalog.search"},
        {"M", "M.show{ShowInt}.go", "M.show{ShowInt}"},
        {"M", "M.>>={instance Monad IO}.go", "M.>>={instance Monad IO}"},
        {"M", "M.fmap{instance Functor :.:}.go", "M.fmap{instance Functor :.:}"},
        {"M", "~M.{MonadIO}.go", "~M.{MonadIO}"},
        {"M", "M..", "M.."},
        {"M", "M...go", "M.."},
        {"M", "M..&.", "M..&."},
        {"M", "M.<.>.go", "M.<.>"},
        {"M", "M.~>.go", "M.~>"},
        {"M", "M.<0x1f0>", "M.<0x1f0>"},
        {"~M", "~M.<0x1f0>", "~M.<0x1f0>"},
        {"M", "M.<0x1f0 under f>", "~M.f"},
        {"~M", "~M.<0x1f0 under <+>>", "~M.<+>"},
        {"M", "M.<0x1f0 under show{instance Show Int}>", "~M.show{instance Show Int}"},
        {"M", "M.<0x1f0 under ", "M.<0x1f0 under "},
        {"", "libz.so.1:<0x1f0>", "libz.so.1:<0x1f0>"},
        {"Other", "M.f.go", "M.f.go"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct name name = NAME_EMPTY;
        name.module = cases[i].module;
        name.function = cases[i].function;
        SCOPED_FREE char *found = name_top_level(&name);
        assert_string_equal(found, cases[i].top_level);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_name_has_one_top_level_function)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
