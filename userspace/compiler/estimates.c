#include "userspace/compiler/estimates.h"

#include <string.h>

enum {
    MOST_MODULES = 256, /* more than -j compiles at once */
    MOST_DECLARATIONS = 1024,
    /* Chance, and what ghc does only once, bring any declaration a few samples. Those are no evidence of its size. */
    DISCOUNTED = 8,
    MOST_DEALT_FOR_EACH_NAMED = 12,
};

static struct seen_module *find_module(struct estimates *estimates, const char *name)
{
    for (size_t i = estimates->modules.count; i--;)
        if (!strcmp(estimates->modules.items[i].name, name))
            return &estimates->modules.items[i];
    return NULL;
}

static void remove_module(struct estimates *estimates, struct seen_module *module)
{
    VEC_FOR_EACH (declaration, &module->declarations) {
        free(declaration->name);
        free(declaration->line);
    }
    VEC_DEINIT(&module->declarations);
    free(module->name);
    const struct seen_module *end = estimates->modules.items + --estimates->modules.count;
    memmove(module, module + 1, (size_t)(end - module) * sizeof(*module));
}

void estimates_see(struct estimates *estimates, const char *module_name, const char *name, const char *line)
{
    struct seen_module *module = find_module(estimates, module_name);
    if (!module) {
        if (estimates->modules.count == MOST_MODULES)
            remove_module(estimates, estimates->modules.items);
        VEC_PUSH(&estimates->modules, (struct seen_module){.name = xstrdup(module_name)});
        module = &estimates->modules.items[estimates->modules.count - 1];
    }
    module->named++;
    VEC_FOR_EACH (declaration, &module->declarations) {
        if (!strcmp(declaration->name, name)) {
            declaration->named++;
            return;
        }
    }
    if (module->declarations.count < MOST_DECLARATIONS)
        VEC_PUSH(&module->declarations,
                 (struct seen_declaration){.name = xstrdup(name), .line = xstrdup(line), .named = 1});
}

/* The shares of the discounted samples go to nobody. */
const struct seen_declaration *estimates_deal(struct estimates *estimates, const char *module_name)
{
    struct seen_module *module = find_module(estimates, module_name);
    if (!module)
        return NULL;
    struct seen_declaration *next = NULL;
    VEC_FOR_EACH (declaration, &module->declarations) {
        uint32_t evidence = declaration->named - MIN(declaration->named, DISCOUNTED);
        if (declaration->dealt / MOST_DEALT_FOR_EACH_NAMED >= evidence)
            continue;
        declaration->credit += (double)evidence / module->named;
        if (declaration->credit >= 1 && (!next || declaration->credit > next->credit))
            next = declaration;
    }
    if (next) {
        next->credit--;
        next->dealt++;
    }
    return next;
}

void estimates_forget(struct estimates *estimates, const char *module_name)
{
    struct seen_module *module = find_module(estimates, module_name);
    if (module)
        remove_module(estimates, module);
}

void estimates_deinit(struct estimates *estimates)
{
    while (estimates->modules.count)
        remove_module(estimates, &estimates->modules.items[estimates->modules.count - 1]);
    VEC_DEINIT(&estimates->modules);
}
