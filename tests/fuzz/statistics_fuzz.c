/* Every file that stat reads: results, which are then compared and written, and what the RTS and cachegrind leave. */
#include "userspace/tools/stat/figures.h"
#include "userspace/tools/stat/print.h"
#include "userspace/tools/stat/result_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void use_results(const struct results *results)
{
    SCOPED_FILE FILE *nowhere = fopen("/dev/null", "w");
    SCOPED(comparison_deinit) struct result_comparison files = {0}, rounds = {0};
    error_destroy(comparison_of_files(results, results, DEFAULT_DRIFT_PERCENT, &files));
    comparison_of_rounds(results, &rounds);
    for (int format = 0; nowhere && format < 3; format++) {
        struct print_options options = {.format = (enum print_format)format, .all_metrics = true};
        print_comparison(&files, &options, nowhere);
        print_comparison(&rounds, &options, nowhere);
        result_file_write(results, (enum result_format)format, nowhere);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED_RESULTS struct results results = {0};
    bool has_extras;
    SCOPED_ERROR struct error *error = result_file_parse(bytes, length, &(struct warnings){0}, &results, &has_extras);
    if (!error)
        use_results(&results);

    SCOPED_VEC figure_list figures = {0};
    SCOPED_FREE char *text = memcpy(xcalloc(1, length + 1), bytes, length);
    error_destroy(figures_parse_rts(text, &figures));
    SCOPED_FILE FILE *file = fmemopen(text, length, "r");
    if (file)
        error_destroy(figures_add_cachegrind(file, &figures));
    return 0;
}
