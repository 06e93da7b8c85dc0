#include "userspace/profile/catch_runs.h"

#include "base/memory.h"

#include <stdbool.h>
#include <string.h>

static bool is_exception_module(const char *module)
{
    static const char *const modules[] = {
        "Control.Exception",
        "Control.Exception.Base",
        "Control.Exception.Lifted",
        "Control.Exception.Safe",
        "Control.Monad.Catch",
        "GHC.IO",
        "GHC.Internal.Control.Exception",
        "GHC.Internal.Control.Exception.Base",
        "GHC.Internal.IO",
        "GHC.Utils.Exception",
        "UnliftIO.Exception",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(modules); i++)
        if (!strcmp(module, modules[i]))
            return true;
    return false;
}

enum catch_part catch_part_of(const struct name *name)
{
    /* These cover the variants and the instances too: uninterruptibleMask_, generalBracket, MonadCatch. */
    static const char *const words[] = {"bracket", "catch",       "finally",       "handle",
                                        "mask",    "onException", "withException", "try"};
    if (name->kind == NAME_MARKER)
        return strcmp(name->function, "[catch]") ? CATCH_NONE : CATCH_MARKER;
    const char *module = name->module + (*name->module == '~');
    const char *start = is_exception_module(module) ? strstr(name->function, module) : NULL;
    for (size_t i = 0; start && i < ARRAY_LENGTH(words); i++)
        if (strcasestr(start + strlen(module), words[i]))
            return CATCH_WRAPPER;
    return CATCH_NONE;
}

size_t catch_runs_fold(uint32_t *frames, uint32_t *locations, size_t depth, const uint8_t *parts, size_t part_count)
{
    size_t kept = 0;
    enum catch_part run = CATCH_NONE; /* what the last frame that was kept is */
    for (size_t i = 0; i < depth; i++) {
        enum catch_part part = i + 1 < depth && locations[i] < part_count ? parts[locations[i]] : CATCH_NONE;
        if (part && part <= run)
            continue;
        if (run && (part || frames[kept - 1] == frames[i]))
            kept--;
        else if (run && kept >= 2 && frames[kept - 2] == frames[i])
            kept -= 2;
        frames[kept] = frames[i];
        locations[kept++] = locations[i];
        run = part;
    }
    return kept;
}
