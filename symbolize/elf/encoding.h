/* How GHC spells names in object files: z-encoding, the parts of a symbol, and unit ids. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NAME_CHARS = 512 /* of any one part of a name, with its NUL */
};

enum symbol_role {
    SYMBOL_ENTRY,       /* _info, _entry */
    SYMBOL_SLOW_ENTRY,  /* _slow */
    SYMBOL_CONSTRUCTOR, /* _con_info */
    SYMBOL_CLOSURE,     /* _closure */
};

/* The decoded parts of [unit_]Module_binder_suffix. */
struct haskell_symbol {
    char unit[NAME_CHARS]; /* "main" for the home package; "" for an internal symbol, which does not say */
    char module[NAME_CHARS];
    char binder[NAME_CHARS]; /* an internal symbol's ends in _unique */
    bool internal;           /* from -fexpose-internal-symbols */
    enum symbol_role role;
};

/* Copies at most `length` characters, and no more than fit. */
void name_copy(char result[NAME_CHARS], const char *text, size_t length);
/* Appends as much as fits. */
void name_append(char result[NAME_CHARS], const char *text);

/* False if `text` is no z-encoding, or if the result does not fit. */
bool encoding_decode(const char *text, size_t length, char result[NAME_CHARS]);
/* False if the symbol is not one of a Haskell module. */
bool encoding_parse_symbol(const char *text, struct haskell_symbol *symbol);
/* The same for all the external symbols of one module, and quick; 0 if the symbol is not shaped like one. */
uint32_t encoding_module_key(const char *text);
/* "containers" for "containers-0.6.7-inplace". */
void encoding_package_of_unit(const char *unit, char package[NAME_CHARS]);
/* "text" for ".../libHStext-2.0.2-ghc9.6.6.so". False if the file is not named like a Haskell library. */
bool encoding_package_of_library(const char *path, char package[NAME_CHARS]);
