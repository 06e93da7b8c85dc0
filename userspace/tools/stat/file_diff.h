/* What `ghcprof diff` does with two result files. */
#pragma once

#include "userspace/tools/stat/print.h"

struct file_diff_options {
    struct print_options print;
    limit_list limits;
    double drift_percent;
    struct warnings warnings; /* also gets each limit that is exceeded */
};

/* `printed` tells whether `out` got the comparison, which it does even if a limit then cannot be judged. */
MUST_CHECK struct error *file_diff(const char *before_path, const char *after_path,
                                   const struct file_diff_options *options, FILE *out, bool *printed,
                                   enum limit_outcome *outcome);
