/* Runtime detection and unwind rules, on any bytes as an ELF file. */
#include "symbolize/cfi/rule_finder.h"
#include "symbolize/client/answers.h"
#include "symbolize/rts/detect.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static void check_rule(struct rule_finder *finder, uint64_t address)
{
    struct unwind_rule rule, taken;
    rule_finder_find(finder, address, &rule);
    struct cursor answer = cursor_over(&rule, sizeof(rule));
    if (!answer_take_unwind_rule(&answer, address, &taken))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED_FD int fd = memfd_create("input", MFD_CLOEXEC);
    if (write(fd, bytes, length) != (ssize_t)length)
        return 0;
    SCOPED(image_destroy_scoped) struct image *image = NULL;
    SCOPED_ERROR struct error *error = image_open(fd, &image);
    if (error)
        return 0;
    struct rts_code *rts = rts_code_create(image);
    struct rts_info info;
    if (rts)
        rts_describe(rts, &info);
    struct rule_finder *finder = rule_finder_create(image, rts || rts_links_haskell(image), rts);
    for (size_t i = 0; i < MIN(image->segments.count, (size_t)4); i++) {
        const struct image_segment *segment = &image->segments.items[i];
        for (uint64_t offset = 0; offset < segment->file_bytes; offset += segment->file_bytes / 48 + 1) {
            check_rule(finder, segment->address + offset);
            if (rts)
                rts_code_is_cmm(rts, segment->address + offset);
        }
    }
    rule_finder_destroy(finder);
    rts_code_destroy(rts);
    return 0;
}
