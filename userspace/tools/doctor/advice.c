#include "userspace/tools/doctor/advice.h"

#include "userspace/profile/naming_advice.h"

enum {
    MAX_PACKAGES_LISTED = 6
};

static bool lacks_source_names(const struct package_survey *package)
{
    return package->haskell && !(package->evidence & (1U << EVIDENCE_IPE | 1U << EVIDENCE_DWARF));
}

enum package_origin {
    PACKAGE_OWN,
    PACKAGE_DEPENDENCY,
    PACKAGE_WITH_GHC,
};

static enum package_origin origin_of_package(const struct package_survey *package)
{
    return package->own ? PACKAGE_OWN : naming_comes_with_ghc(package->name) ? PACKAGE_WITH_GHC : PACKAGE_DEPENDENCY;
}

/* Prints a sentence on the packages of one origin that have no source names. False if there are none. */
static bool list_packages(const struct survey *survey, enum package_origin origin, const char *opening, FILE *out)
{
    size_t count = 0;
    VEC_FOR_EACH (package, &survey->packages)
        if (lacks_source_names(package) && origin_of_package(package) == origin && count++ < MAX_PACKAGES_LISTED)
            fprintf(out, "%s%s", count == 1 ? opening : ", ", package->name);
    if (count > MAX_PACKAGES_LISTED)
        fprintf(out, " and %zu more", count - MAX_PACKAGES_LISTED);
    if (count)
        fputs(".\n", out);
    return count;
}

static bool has_own_package(const struct survey *survey)
{
    VEC_FOR_EACH (package, &survey->packages)
        if (package->own)
            return true;
    return false;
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
    bool own_lack = list_packages(survey, PACKAGE_OWN, "\nNo source names or lines in your own code: ", out);
    bool own_done = !own_lack && has_own_package(survey);
    if (own_done)
        fputs("\nYour own code has source names and lines.\n", out);
    bool others_lack = list_packages(survey, PACKAGE_DEPENDENCY, "\nNo source names or lines in: ", out);
    if (others_lack && own_done)
        fputs("They were built without your flags. Cabal passes them on under `package *`, and Stack under\n"
              "\"$everything\", but not to packages that were installed beforehand, such as the system's.\n",
              out);
    list_packages(survey, PACKAGE_WITH_GHC, "\nInstalled with GHC, so named only as far as their symbols go: ", out);
    if (!own_lack && !others_lack)
        fputs("\nNo build setting would add names.\n", out);
    if (own_done || (!own_lack && !others_lack))
        return;
    bool ipe = !*survey->ghc_version || naming_has_ipe(survey->ghc_version);
    fputs("\nFor source names and lines, rebuild with these settings:\n", out);
    print_settings(ipe ? "-finfo-table-map -fdistinct-constructor-tables" : "-g", out);
    if (ipe)
        fprintf(out, "\nThose names survive strip. Add -g for the line of every instruction%s.\n",
                *survey->ghc_version ? "" : ", and use it alone before GHC 9.6");
    else
        fputs("\nStripping removes those names: keep an unstripped copy for --debug-dir.\n", out);
}
