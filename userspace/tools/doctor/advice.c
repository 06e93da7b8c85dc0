#include "userspace/tools/doctor/advice.h"

#include "userspace/profile/naming_advice.h"

enum {
    MAX_PACKAGES_LISTED = 6
};

static bool lacks_source_names(const struct package_survey *package)
{
    return package->haskell && !(package->evidence & (1U << EVIDENCE_IPE | 1U << EVIDENCE_DWARF));
}

/* Prints the packages without source names that do, or do not, come with GHC. False if there are none. */
static bool list_packages(const struct survey *survey, bool with_ghc, const char *opening, FILE *out)
{
    size_t count = 0;
    VEC_FOR_EACH (package, &survey->packages)
        if (lacks_source_names(package) && naming_comes_with_ghc(package->name) == with_ghc &&
            count++ < MAX_PACKAGES_LISTED)
            fprintf(out, "%s%s", count == 1 ? opening : ", ", package->name);
    if (count > MAX_PACKAGES_LISTED)
        fprintf(out, " and %zu more", count - MAX_PACKAGES_LISTED);
    return count;
}

static void print_settings(const char *flags, FILE *out)
{
    fprintf(out,
            "\n  ghc:\n"
            "    %s\n"
            "\n  cabal.project:\n"
            "    package *\n"
            "      ghc-options: %s\n"
            "      library-stripping: False\n"
            "      executable-stripping: False\n"
            "\n  stack.yaml:\n"
            "    ghc-options:\n"
            "      \"$everything\": %s\n"
            "    build:\n"
            "      library-stripping: false\n"
            "      executable-stripping: false\n"
            "\n  Nix:\n"
            "    haskellPackages.extend (self: super: {\n"
            "      mkDerivation = args: super.mkDerivation (args // {\n"
            "        dontStrip = true;\n"
            "        configureFlags = (args.configureFlags or [ ]) ++ map (flag: \"--ghc-option=\" + flag)\n"
            "          (lib.splitString \" \" \"%s\");\n"
            "      });\n"
            "    })\n",
            flags, flags, flags, flags);
}

void doctor_print_advice(const struct survey *survey, FILE *out)
{
    if (list_packages(survey, true, "\nInstalled with GHC, so named only as far as their symbols go: ", out))
        fputs(".\n", out);
    if (!list_packages(survey, false, "\nNo source names or lines in: ", out)) {
        fputs("\nNo build setting would add names.\n", out);
        return;
    }
    bool ipe = !*survey->ghc_version || naming_has_ipe(survey->ghc_version);
    fputs(".\nTo get them, rebuild with these settings:\n", out);
    print_settings(ipe ? "-finfo-table-map -fdistinct-constructor-tables" : "-g", out);
    if (ipe)
        fprintf(out, "\nThose names survive strip. Add -g for the line of every instruction%s.\n",
                *survey->ghc_version ? "" : ", and use it alone before GHC 9.6");
    else
        fputs("\nStripping removes those names: keep an unstripped copy for --debug-dir.\n", out);
}
