#include "userspace/tools/stat/file_diff.h"

#include "userspace/tools/stat/result_file.h"

struct error *file_diff(const char *before_path, const char *after_path, const struct file_diff_options *options,
                        FILE *out, bool *printed, enum limit_outcome *outcome)
{
    SCOPED_RESULTS struct results before = {0}, after = {0};
    SCOPED(comparison_deinit) struct result_comparison comparison = {0};
    *printed = false;
    *outcome = LIMIT_KEPT;
    TRY(result_file_load(before_path, &options->warnings, &before));
    TRY(result_file_load(after_path, &options->warnings, &after));
    TRY(comparison_of_files(&before, &after, options->drift_percent, &comparison));
    struct error *error = comparison_apply_limits(&comparison, &options->limits, &options->warnings, outcome);
    print_comparison(&comparison, &options->print, out);
    *printed = true;
    return error;
}
