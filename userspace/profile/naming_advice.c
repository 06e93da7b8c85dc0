#include "userspace/profile/naming_advice.h"

bool naming_comes_with_ghc(const char *package)
{
    static const char *const packages[] = {
        "array",
        "base",
        "binary",
        "bytestring",
        "containers",
        "deepseq",
        "directory",
        "exceptions",
        "filepath",
        "ghc",
        "ghc-bignum",
        "ghc-boot",
        "ghc-boot-th",
        "ghc-heap",
        "ghc-internal",
        "ghc-prim",
        "ghci",
        "integer-gmp",
        "mtl",
        "os-string",
        "pretty",
        "process",
        "stm",
        "time",
        "template-haskell",
        "unix",
        "transformers",
        "Cabal",
        "Cabal-syntax",
        "file-io",
        "ghc-compact",
        "ghc-experimental",
        "ghc-platform",
        "haskeline",
        "hpc",
        "parsec",
        "rts",
        "semaphore-compat",
        "terminfo",
        "text",
        "xhtml",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(packages); i++)
        if (!strcmp(package + (*package == '~'), packages[i]))
            return true;
    return false;
}

bool naming_has_ipe(const char *ghc_version)
{
    char *rest;
    long major = strtol(ghc_version, &rest, 10), minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    return major > 9 || (major == 9 && minor >= 6);
}

static const char *haskell_advice(const struct summary_group *package, const char *version)
{
    bool has_ipe = naming_has_ipe(version);
    if (package->despite_ipe > package->unnamed / 2)
        return "its info table map has no source name for this code";
    if (package->despite_dwarf > package->unnamed / 2)
        return has_ipe ? "its -g data lacks these names; add -finfo-table-map"
                       : "its -g data lacks these names; -finfo-table-map gives more, from GHC 9.6";
    if (naming_comes_with_ghc(package->name))
        return has_ipe ? "these come with GHC, and need a GHC built with hadrian --flavour=release+ipe"
                       : "these come with GHC, and need a GHC built with -g (hadrian's +debug_info flavour)";
    if (has_ipe)
        return "compile with -finfo-table-map (cabal: --ghc-options=-finfo-table-map), or with -g";
    if (*version)
        return "compile with -g and do not strip (cabal: --enable-debug-info)";
    return "compile with -finfo-table-map (GHC 9.6 and later), or with -g and do not strip";
}

const char *naming_advice(const struct profile *profile, const struct summary_group *package)
{
    switch (package->kind) {
    case NAME_HASKELL:
        return haskell_advice(package, profile->processes.items[package->unnamed_process].ghc_version);
    case NAME_RTS:
        return "the runtime's private routines: link it statically and do not strip, or install its debug symbols";
    case NAME_C:
        return "install the debug symbols, or compile with -g and do not strip";
    case NAME_KERNEL:
        return "/proc/kallsyms hides its addresses: record as root, with sysctl kernel.kptr_restrict below 2";
    default:
        return "no compiled function was running, or none was found";
    }
}
