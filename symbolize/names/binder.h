/*
 * Takes apart the names that GHC gives to bindings ("$fShowTree_$s$wgo3"), and the paths that ghcprof makes of them
 * (symbolize/name.h). Here an instance is still in one word, as GHC joins it: showsPrec{ShowTree}.go
 */
#pragma once

#include "symbolize/elf/encoding.h"
#include "symbolize/name.h"

struct binder {
    char name[NAME_CHARS];     /* without the compiler's prefixes, but with any number that it added */
    char referrer[NAME_CHARS]; /* the export that GHC named it after, where a "_$" shows that; or "" */
    char instance[NAME_CHARS]; /* "ShowTree", as the referrer of a method has it */
    bool prefixed;             /* a worker, a specialisation or a lifted lambda */
    bool specialised, lifted, method;
};

void binder_parse(const char *text, struct binder *binder);
/* The length of the "C:" or "$p1" before the name of a class, or 0. */
size_t binder_class_prefix_length(const char *text);
/* Leaves "net" of $fld:Order:net and $sel:net:Order, which are how GHC names a record's field. */
void binder_strip_field(char text[NAME_CHARS]);
/* The length of `text` without the unique that ends it ("_r3Xq"), as far as its looks can tell. */
size_t binder_length_without_unique(const char *text, bool surely_has_one);
/* Whether "_r3Xq" is a unique, and not the name of a local function, as "_go3" is. */
bool binder_is_unique(const char *suffix);
size_t binder_length_without_number(const char *name);
/* A method's name without the number that tells it from another instance's: liftA2 keeps its own. */
size_t binder_method_length(const char *name);
/* $wfoo, $dShow: no name that the programmer can write starts so. */
bool binder_has_prefix(const char *text);
/* Whether GHC could have made the name up from another: that adds a number, or an underscore and more. */
bool binder_may_be_renamed(const char *name);
/* "$fShowTree": a dictionary, or the function that builds one. */
bool binder_is_dictionary(const char *name);
/* lvl, sat, ds3: a name that only the compiler gives. */
bool binder_is_invented(const char *name);
/* Those, and go, loop, f, and the loops that common libraries inline: they say nothing without their function. */
bool binder_is_generic(const char *name);
/* `words` has a space before and after each word. */
bool word_is_among(const char *words, const char *text, size_t length);

bool path_same_name(const char *path, const char *other);
/* The path of a source note's label, without the "(...)" of pattern bindings. */
void path_of_label(const char *label, char path[NAME_CHARS]);
/* The path of a top-level binding: "{ShowTree}" for "$fShowTree". */
void path_of_binding(const char *name, char path[NAME_CHARS]);
void path_set_instance(char path[NAME_CHARS], const char *instance, size_t length);
void path_add_local(char path[NAME_CHARS], const char *name, size_t length);
