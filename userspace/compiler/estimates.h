/*
 * After the type checker, ghc mostly works on binders that it made itself, or on a whole module, so its stack names no
 * declaration. That work grows with a declaration's code, as does the work that is named. So it is dealt out in
 * proportion to the named work in the same module. This is an inference, and the tags that it gives are marked.
 */
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct seen_declaration {
    char *name, *line;
    uint32_t named; /* samples that were seen to be its own */
    double credit;  /* samples that it is owed */
    uint32_t dealt;
};

struct seen_module {
    char *name;
    uint32_t named;
    VEC(struct seen_declaration) declarations;
};

/* Zeroed is empty. */
struct estimates {
    VEC(struct seen_module) modules; /* the latest to be started is last */
};

void estimates_see(struct estimates *estimates, const char *module, const char *declaration, const char *line);
/* The declaration whose turn it is to get a sample that has none, or NULL. It lasts until the next call of any kind. */
const struct seen_declaration *estimates_deal(struct estimates *estimates, const char *module);
/* For a module that is being compiled afresh. */
void estimates_forget(struct estimates *estimates, const char *module);
void estimates_deinit(struct estimates *estimates);
