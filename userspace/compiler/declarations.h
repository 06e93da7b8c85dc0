/*
 * Naming the top-level declaration around a place in a Haskell file. ghc's own names for its parts change from phase to
 * phase ($cshowsPrec, $wgo, lvl), but they keep their places, so the source gives one name for all of them. It goes by
 * layout and needs no parser: a declaration starts in the column of the first one.
 */
#pragma once

#include "userspace/source/text.h"

#include <stdint.h>

enum {
    DECLARATION_NAME_BYTES = 128
};

struct declarations {
    char *module;         /* from the header, or "Main" */
    VEC(char *) code;     /* the lines, with comments and the insides of strings blanked */
    VEC(uint32_t) starts; /* for each line, the first line of its declaration, or 0 */
};

struct declaration_name {
    char text[DECLARATION_NAME_BYTES];
    bool is_local; /* the place is inside a value, and is not where that is defined */
    bool is_value; /* a function or constant, and not "instance Show T", "data T" or "$(makeLenses ''T)" */
};

void declarations_init(struct declarations *declarations, const struct source_text *text);
void declarations_deinit(struct declarations *declarations);

/* False outside any declaration, as in the header and the imports. Lines and columns count from 1. */
bool declarations_name(const struct declarations *declarations, uint64_t line, uint64_t column,
                       struct declaration_name *name);
bool declarations_is_import(const struct declarations *declarations, uint64_t line);
/* The function or quoter of the splice that starts there. */
bool declarations_splice(const struct declarations *declarations, uint64_t line, uint64_t column,
                         struct declaration_name *name);
