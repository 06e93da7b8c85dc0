/* The tags that say what ghc was working on. As with those in tags.h, the keys are promised. */
#pragma once

#include "symbolize/name.h"

#include <stdbool.h>
#include <string.h>

#define TAG_COMPILED_PACKAGE "compiled-package"
#define TAG_COMPILED_MODULE "compiled-module"
#define TAG_PHASE "phase"
#define TAG_DECLARATION "declaration"
#define TAG_COMPILED_LINE "compiled-line"
#define TAG_FAMILY "family"

/* From the whole to the part, which is the order in which --split stacks them. */
#define BUILD_KEYS TAG_COMPILED_PACKAGE, TAG_COMPILED_MODULE, TAG_PHASE, TAG_DECLARATION, TAG_COMPILED_LINE, TAG_FAMILY

#define PHASE_OF_TYPE_CHECKER "Renamer/typechecker"
/* A phase that starts with one of these goes on with a name. */
#define PHASE_OF_PLUGIN "Plugin "
#define PHASE_OF_SPLICE "Splice "

/* Starts a declaration or a line that was inferred, and not read. */
#define INFERRED_MARK "~"

static inline const char *without_inferred_mark(const char *value)
{
    return value + (*value == *INFERRED_MARK);
}

static inline bool is_build_key(const char *key)
{
    static const char *const keys[] = {BUILD_KEYS};
    for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
        if (!strcmp(key, keys[i]))
            return true;
    return false;
}

/* What a plugin is called: its package, or its module if it is a home module, which has no package of its own. */
static inline const char *name_of_plugin(const struct name *name)
{
    bool home = *name->module && (!*name->package || !strcmp(name->package, "main"));
    return home ? name->module : name->package;
}
