#include "symbolize/names/own_packages.h"

#include "symbolize/elf/encoding.h"

#include <ctype.h>

#define IN_PLACE "-inplace"

/* Some distributions leave the mark of a package built in place on those that come with GHC. */
static bool comes_with_ghc(const char *package)
{
    static const char *const packages[] = {"Cabal",
                                           "Cabal-syntax",
                                           "array",
                                           "base",
                                           "binary",
                                           "bytestring",
                                           "containers",
                                           "deepseq",
                                           "directory",
                                           "exceptions",
                                           "file-io",
                                           "filepath",
                                           "ghc",
                                           "ghc-bignum",
                                           "ghc-bin",
                                           "ghc-boot",
                                           "ghc-boot-th",
                                           "ghc-compact",
                                           "ghc-experimental",
                                           "ghc-heap",
                                           "ghc-internal",
                                           "ghc-platform",
                                           "ghc-prim",
                                           "ghc-toolchain",
                                           "ghci",
                                           "haddock",
                                           "haddock-api",
                                           "haddock-library",
                                           "haskeline",
                                           "hpc",
                                           "integer-gmp",
                                           "libiserv",
                                           "mtl",
                                           "os-string",
                                           "parsec",
                                           "pretty",
                                           "process",
                                           "rts",
                                           "semaphore-compat",
                                           "stm",
                                           "template-haskell",
                                           "terminfo",
                                           "text",
                                           "time",
                                           "transformers",
                                           "unix",
                                           "xhtml"};
    for (size_t i = 0; i < ARRAY_LENGTH(packages); i++)
        if (!strcmp(package, packages[i]))
            return true;
    return false;
}

static void add(struct own_packages *packages, const char *package)
{
    if (*package && !comes_with_ghc(package))
        map_upsert(&packages->own, strings_intern(&packages->names, package), NULL);
}

static void add_unit(struct own_packages *packages, const char *unit)
{
    char package[NAME_CHARS];
    encoding_package_of_unit(unit, package);
    if (strlen(package) < strlen(unit))
        add(packages, package);
}

/* A stripped file still has its units in the descriptions of its constructors, and in IPE data. */
static void search_texts(struct own_packages *packages, struct evidence *evidence)
{
    const struct image_section *section = image_section_named(evidence->image, ".rodata");
    struct cursor texts = image_cursor(evidence->image, section ? section->header.sh_addr : 0);
    if (!section || !texts.length)
        return;
    const char *start = (const char *)texts.bytes, *end = start + MIN(texts.length, section->header.sh_size);
    for (const char *mark = start; (mark = memmem(mark, (size_t)(end - mark), IN_PLACE, strlen(IN_PLACE))); mark++) {
        const char *first = mark;
        while (first > start && mark - first < NAME_CHARS &&
               (isalnum((unsigned char)first[-1]) || first[-1] == '-' || first[-1] == '.'))
            first--;
        char unit[NAME_CHARS];
        name_copy(unit, first, (size_t)(mark - first));
        add_unit(packages, unit);
    }
    image_release_pages(evidence->image, start, (size_t)(end - start));
}

static void search_symbols(struct own_packages *packages, struct evidence *evidence)
{
    uint32_t module_key = 0;
    VEC_FOR_EACH (symbol, &evidence_symbols(evidence)->code) {
        struct haskell_symbol parts;
        if (!symbol->module_key || symbol->module_key == module_key)
            continue;
        module_key = symbol->module_key;
        if (encoding_parse_symbol(symbol->name, &parts) && strstr(parts.unit, IN_PLACE))
            add_unit(packages, parts.unit);
    }
}

/* "ghc-9.6.6" and its like are a user's tools, whose main module owns nothing. */
static bool is_compiler(const char *file)
{
    char package[NAME_CHARS];
    encoding_package_of_unit(file, package);
    package[strlen(package) - (strlen(package) > 4 && !strcmp(package + strlen(package) - 4, "-ghc") ? 4 : 0)] = 0;
    return !strcmp(package, "ghc") || !strcmp(package, "haddock") || !strncmp(package, "ghc-iserv", 9);
}

static void read_packages(struct own_packages *packages, struct evidence *evidence)
{
    const char *file = basename(evidence->path);
    char package[NAME_CHARS];
    if (encoding_package_of_library(file, package)) {
        if (strstr(file, IN_PLACE) || strstr(evidence->path, "/.stack-work/"))
            add(packages, package);
        return;
    }
    if (is_compiler(file))
        return;
    add(packages, "main");
    /* Stack and `cabal install` leave no mark, but an executable is mostly named after its package. */
    name_copy(package, file, SIZE_MAX);
    add(packages, package);
    char *suffix = strrchr(package, '-');
    if (suffix && (!strcmp(suffix, "-exe") || !strcmp(suffix, "-test") || !strcmp(suffix, "-bench"))) {
        *suffix = 0;
        add(packages, package);
    }
    search_texts(packages, evidence);
    search_symbols(packages, evidence);
}

bool own_packages_exist(struct own_packages *packages, struct evidence *evidence)
{
    if (!packages->read)
        read_packages(packages, evidence);
    packages->read = true;
    return packages->own.count;
}

bool own_packages_include(struct own_packages *packages, struct evidence *evidence, const char *package)
{
    return own_packages_exist(packages, evidence) &&
           map_find(&packages->own, strings_intern(&packages->names, package + (*package == '~')));
}

void own_packages_deinit(struct own_packages *packages)
{
    strings_deinit(&packages->names);
    map_deinit(&packages->own);
}
