/*
 * Places the Haskell code of a file without symbols in a package and a module. Each constructor's info table keeps a
 * description, "package:Module.Name", and GHC emits a module's constructors after the rest of its code. Many modules
 * have none, so the code before a constructor is given to its module only as far back as references tie it there.
 */
#pragma once

#include "symbolize/elf/encoding.h"
#include "symbolize/names/evidence.h"

/* The stretches between constructors that have been read. A zeroed one is empty. */
struct placement {
    VEC(struct stretch) stretches;
    uint64_t main_end_address; /* see main_package.h; found with the first stretch */
};

/* Both are guesses; "" where there is none. */
struct module_guess {
    char package[NAME_CHARS], module[NAME_CHARS];
};

void placement_find(struct placement *placement, struct evidence *evidence, uint64_t address,
                    struct module_guess *place);
void placement_deinit(struct placement *placement);
/* Splits "unit:Module.Name". False if the description is not of that form, as the runtime's are not. */
bool place_of_description(const char *description, struct module_guess *place, char name[NAME_CHARS]);
