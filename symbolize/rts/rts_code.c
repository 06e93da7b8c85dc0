#include "symbolize/rts/rts_code.h"

#include "symbolize/elf/haskell_text.h"
#include "symbolize/rts/detect.h"
#include "symbolize/rts/roles.h"
#include "symbolize/x86_64/idioms.h"

/* DW_CFA_val_expression: rsp is rsp + 16440. Only StgRun's entry says so. */
#define STG_RUN_MARKER "\x16\x07\x04\x77\xb8\x80\x01"

enum {
    MAX_TRAILING_CMM_BYTES = 128 << 10,
};

struct rts_code *rts_code_create(const struct image *image)
{
    uint64_t table_address;
    struct cursor table = fde_table_bytes(image, &table_address);
    if (!table.length || !memmem(table.bytes, table.length, STG_RUN_MARKER, strlen(STG_RUN_MARKER)))
        return NULL;
    struct rts_code *code = xcalloc(1, sizeof(*code));
    code->image = image;
    struct address_range stg_run = {0};
    fde_index_init(&code->index, image, STG_RUN_MARKER, &stg_run);
    ptrdiff_t number = fde_index_find(&code->index, stg_run.start);
    if (number < 0 || !idiom_is_stg_run(image, stg_run)) {
        rts_code_destroy(code);
        return NULL;
    }
    code->stg_run = (uint32_t)number;
    call_graph_build(code, rts_is_own_library(image));
    roles_assign(code);
    return code;
}

void rts_code_destroy(struct rts_code *code)
{
    if (!code)
        return;
    fde_index_deinit(&code->index);
    free(code->functions);
    free(code->calls.items);
    free(code->texts.items);
    free(code->members.items);
    free(code);
}

struct rts_routine rts_code_routine(const struct rts_code *code, uint64_t address)
{
    ptrdiff_t number = fde_index_find(&code->index, address);
    if (number < 0 || !code->functions[number].role)
        return (struct rts_routine){0};
    return (struct rts_routine){.role = code->functions[number].role,
                                .start_address = code->index.ranges.items[number].start,
                                .end_address = code->index.ranges.items[number].end,
                                .name = code->functions[number].name};
}

bool rts_code_is_cmm(const struct rts_code *code, uint64_t address)
{
    if (address < code->extent.start || fde_index_find(&code->index, address) >= 0)
        return false;
    if (address < code->extent.end)
        return true;
    /* The archive may end with Cmm. No Haskell package comes after it, but C without call-frame information can. */
    const struct image_segment *segment = image_segment_at(code->image, address);
    if (address - code->extent.end > MAX_TRAILING_CMM_BYTES || !segment || !segment->executable)
        return false;
    struct address_range gap = {segment->address, segment->address + segment->file_bytes};
    fde_index_clip_to_gap(&code->index, address, &gap);
    struct nearby_tables tables = haskell_text_tables(code->image, gap, address);
    return tables.above || tables.below == address;
}
