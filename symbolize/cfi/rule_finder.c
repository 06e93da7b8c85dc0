#include "symbolize/cfi/rule_finder.h"

#include "symbolize/cfi/dwarf_rule.h"
#include "symbolize/elf/haskell_text.h"
#include "symbolize/x86_64/code_walk.h"
#include "symbolize/x86_64/idioms.h"

enum {
    ENTRY_STUB_BYTES = 64 /* of _start, where it has no call-frame information */
};

struct rule_finder {
    const struct image *image;
    const struct rts_code *rts;
    bool haskell;
    bool eh_frame_read, index_read, dwarf_read;
    Dwarf_CFI *eh_frame;
    struct fde_index index;
    Dwarf *dwarf; /* for .debug_frame */
    struct decoder decoder;
};

struct rule_finder *rule_finder_create(const struct image *image, bool haskell, const struct rts_code *rts)
{
    struct rule_finder *finder = xmalloc(sizeof(*finder));
    *finder = (struct rule_finder){.image = image, .haskell = haskell, .rts = rts};
    return finder;
}

void rule_finder_destroy(struct rule_finder *finder)
{
    if (!finder)
        return;
    dwarf_cfi_end(finder->eh_frame);
    dwarf_end(finder->dwarf);
    fde_index_deinit(&finder->index);
    decoder_deinit(&finder->decoder);
    free(finder);
}

static Dwarf_CFI *eh_frame(struct rule_finder *finder)
{
    if (!finder->eh_frame_read)
        finder->eh_frame = dwarf_getcfi_elf(finder->image->elf);
    finder->eh_frame_read = true;
    return finder->eh_frame;
}

static Dwarf_CFI *debug_frame(struct rule_finder *finder)
{
    if (!finder->dwarf_read && image_section_named(finder->image, ".debug_frame"))
        finder->dwarf = dwarf_begin_elf(finder->image->elf, DWARF_C_READ, NULL);
    finder->dwarf_read = true;
    return finder->dwarf ? dwarf_getcfi(finder->dwarf) : NULL;
}

static const struct fde_index *fde_index(struct rule_finder *finder)
{
    if (!finder->index_read)
        fde_index_init(&finder->index, finder->image, NULL, NULL);
    finder->index_read = true;
    return &finder->index;
}

/* Narrows `range` to the section that holds `address`, and says whether compilers put Haskell code there. */
static bool clip_to_section(const struct image *image, uint64_t address, struct address_range *range)
{
    VEC_FOR_EACH (section, &image->sections) {
        const GElf_Shdr *header = &section->header;
        if ((header->sh_flags & SHF_EXECINSTR) && address >= header->sh_addr &&
            address - header->sh_addr < header->sh_size) {
            range->start = MAX(range->start, header->sh_addr);
            range->end = address + MIN(range->end - address, header->sh_size - (address - header->sh_addr));
            return !strstr(section->name, "plt") && strcmp(section->name, ".init") != 0 &&
                   strcmp(section->name, ".fini") != 0;
        }
    }
    return true;
}

static bool find_signal_return(const struct image *image, uint64_t address, struct unwind_rule *rule)
{
    if (!idiom_returns_from_signal(image, address))
        return false;
    *rule = (struct unwind_rule){.start_address = address, .end_address = address + 1, .kind = UNWIND_SIGNAL};
    return true;
}

static void mark_haskell(const struct image *image, struct address_range gap, struct address_range range,
                         struct unwind_rule *rule)
{
    haskell_text_widen(image, gap, &range);
    *rule = (struct unwind_rule){.start_address = range.start, .end_address = range.end, .kind = UNWIND_HASKELL};
}

/* For an address that .eh_frame does not describe. `gap` is the whole of its segment. */
static void find_in_gap(struct rule_finder *finder, struct address_range gap, uint64_t address,
                        struct unwind_rule *rule)
{
    const struct image *image = finder->image;
    bool may_be_haskell = clip_to_section(image, address, &gap) && finder->haskell;
    fde_index_clip_to_gap(fde_index(finder), address, &gap);
    struct nearby_tables tables = may_be_haskell ? haskell_text_tables(image, gap, address) : (struct nearby_tables){0};
    if (haskell_text_is_dense(tables)) {
        mark_haskell(image, gap, (struct address_range){tables.below, tables.above}, rule);
        return;
    }
    if (find_signal_return(image, address, rule))
        return;
    enum walk_outcome outcome = code_walk(&finder->decoder, image, gap, address, may_be_haskell, rule);
    /* Haskell code never returns. Only code that surely does is C, if there are info tables around. */
    bool among_tables =
        tables.below ? tables.above || address - tables.below < 1024 : tables.above && tables.above - address < 1024;
    if (outcome == WALK_ENTERS_HASKELL || (outcome != WALK_RETURNS && among_tables)) {
        mark_haskell(image, gap, (struct address_range){address, rule->end_address}, rule);
        return;
    }
    struct unwind_rule described;
    if (dwarf_rule_find(debug_frame(finder), address, &described) && described.kind != UNWIND_NONE)
        *rule = described;
    else if (outcome == WALK_LOST && (idiom_starts_thread(image, address) ||
                                      (image->entry_address && address - image->entry_address < ENTRY_STUB_BYTES)))
        rule->kind = UNWIND_OUTERMOST;
}

void rule_finder_find(struct rule_finder *finder, uint64_t address, struct unwind_rule *rule)
{
    const struct image_segment *segment = image_segment_at(finder->image, address);
    *rule = (struct unwind_rule){.start_address = address, .end_address = address + 1};
    if (!segment || !segment->executable || segment->address + segment->file_bytes < segment->address)
        return;
    struct rts_routine routine = finder->rts ? rts_code_routine(finder->rts, address) : (struct rts_routine){0};
    if (routine.role == ROLE_STG_RUN) {
        /* Its own entry describes the frame as Haskell code has it, and is wrong for its own instructions. */
        code_walk(&finder->decoder, finder->image, (struct address_range){routine.start_address, routine.end_address},
                  address, false, rule);
    } else if (!dwarf_rule_find(eh_frame(finder), address, rule)) {
        find_in_gap(finder, (struct address_range){segment->address, segment->address + segment->file_bytes}, address,
                    rule);
    }
    rule->role = rule->kind == UNWIND_HASKELL ? ROLE_OTHER : routine.role;
}
