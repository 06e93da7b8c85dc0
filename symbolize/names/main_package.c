#include "symbolize/names/main_package.h"

#include "symbolize/elf/info_table.h"
#include "symbolize/x86_64/scan.h"

enum {
    START_BYTES = 64, /* in which the C library's entry point loads the address of `main` */
    MAIN_BYTES = 512, /* in which that loads the closure of :Main.main */
};

struct search {
    struct evidence *evidence;
    uint64_t haskell_main_address, end_address;
};

static void scan(struct search *search, uint64_t address, uint64_t bytes,
                 void (*visit)(void *context, uint64_t address, uint64_t target))
{
    scan_relative_targets(search->evidence->image, address, address + bytes, visit, search);
    scan_absolute_targets(search->evidence->image, address, address + bytes, 0, visit, search);
}

static void try_closure(void *context, uint64_t address, uint64_t target)
{
    (void)address;
    struct search *search = context;
    const struct image_segment *segment = image_segment_at(search->evidence->image, target);
    struct info_table table;
    if (segment && segment->writable && !search->haskell_main_address && target % sizeof(uint64_t) == 0 &&
        info_table_at(search->evidence->image, relocations_target(search->evidence->relocations, target).address,
                      &table) &&
        (table.type == CLOSURE_FUN_STATIC || table.type == CLOSURE_THUNK_STATIC))
        search->haskell_main_address = table.entry_address;
}

static void try_c_main(void *context, uint64_t address, uint64_t target)
{
    (void)address;
    struct search *search = context;
    const struct image_segment *segment = image_segment_at(search->evidence->image, target);
    if (!segment || !segment->executable || search->haskell_main_address)
        return;
    scan(search, target, MAIN_BYTES, try_closure);
    /* An optimised `main` is moved to the start of the text. Then only the main module's end is known. */
    if (search->haskell_main_address > search->evidence->image->entry_address)
        search->end_address = MAX(search->haskell_main_address, target);
}

uint64_t main_package_end(struct evidence *evidence)
{
    struct search search = {.evidence = evidence};
    if (evidence->image->segments.count)
        scan(&search, evidence->image->entry_address, START_BYTES, try_c_main);
    return search.end_address;
}
