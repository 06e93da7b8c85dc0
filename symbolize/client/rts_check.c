/* The one wording, for every command, of why a runtime is refused. */
#include "base/text.h"
#include "symbolize/symbolizer.h"

struct error *rts_info_check(const struct rts_info *rts, const char *holder)
{
    if (!rts->present || rts->layout_confirmed)
        return NULL;
    struct error *error =
        error_create(ERROR_FAILURE, "%s has a GHC %s runtime %s", holder, rts->version,
                     rts->tables_apart ? "without tables-next-to-code, which ghcprof cannot read; build it with a GHC "
                                         "that has them, as stock compilers do"
                                       : "whose layout ghcprof cannot confirm; build it with a supported GHC");
    text_clean(error->message);
    return error;
}
