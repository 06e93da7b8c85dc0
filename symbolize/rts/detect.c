/* To find one more address, add a field to rts_info, a finder here, and a line to rts_describe. */
#include "symbolize/rts/detect.h"

#include "symbolize/rts/layout_reader.h"

#include <ctype.h>

enum {
    CAPABILITY_ALIGNMENT = 64,
    MAX_DYNAMIC_ENTRIES = 1 << 16,
};

static struct cursor dynamic_entries(const struct image *image)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->elf, i, &header); i++)
        if (header.p_type == PT_DYNAMIC) {
            struct cursor entries = image_cursor(image, header.p_vaddr);
            return cursor_over(entries.bytes, MIN(entries.length, MAX_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn)));
        }
    return cursor_over(NULL, 0);
}

/* Whether a dynamic entry with this tag names a library that starts with `prefix`. */
static bool names_library(const struct image *image, int64_t tag, const char *prefix)
{
    uint64_t names = 0;
    Elf64_Dyn entry;
    for (struct cursor entries = dynamic_entries(image); CURSOR_READ(&entries, &entry) && entry.d_tag != DT_NULL;)
        if (entry.d_tag == DT_STRTAB)
            names = entry.d_un.d_ptr;
    for (struct cursor entries = dynamic_entries(image); CURSOR_READ(&entries, &entry) && entry.d_tag != DT_NULL;) {
        struct cursor name = entry.d_tag == tag ? image_cursor(image, names + entry.d_un.d_val) : cursor_over(NULL, 0);
        if (name.length >= strlen(prefix) && name.bytes && !memcmp(name.bytes, prefix, strlen(prefix)))
            return true;
    }
    return false;
}

bool rts_links_haskell(const struct image *image)
{
    return names_library(image, DT_NEEDED, "libHS") || names_library(image, DT_SONAME, "libHS");
}

bool rts_is_own_library(const struct image *image)
{
    return names_library(image, DT_SONAME, "libHSrts");
}

static bool is_version(const char *text)
{
    return isdigit((unsigned char)*text) && strchr(text, '.') && !text[strspn(text, "0123456789.")];
}

/* From the function behind +RTS --info: a string table alone does not show which strings belong together. */
static void find_version_and_way(const struct rts_code *code, struct rts_info *info)
{
    uint32_t printer = call_graph_find(code, "RTS way");
    if (printer == NO_FUNCTION)
        return;
    snprintf(info->way, sizeof(info->way), "%s", call_graph_text(code, printer, "rts_") ?: "");
    for (uint32_t i = 0; i < code->functions[printer].text_count && !*info->version; i++) {
        const char *text = code->texts.items[code->functions[printer].first_text + i];
        if (is_version(text))
            snprintf(info->version, sizeof(info->version), "%s", text);
    }
}

static bool could_be_capability(const struct image *image, uint64_t address)
{
    VEC_FOR_EACH (segment, &image->segments)
        if (segment->writable && address >= segment->address + segment->file_bytes &&
            address + RTS_CAP_RUN_QUEUE_HEAD < segment->address + segment->memory_bytes)
            return address % CAPABILITY_ALIGNMENT == 0;
    return false;
}

/* The constant that an operand holds, given the constants in registers; 0 if it is none. */
static uint64_t constant_in(const cs_x86_op *operand, const uint64_t *constants)
{
    return operand->type == X86_OP_IMM ? (uint64_t)operand->imm : constants[operand_register(operand)];
}

/* `capabilities[0] = &MainCapability` is the only store of such an address in the function. */
static uint64_t find_stored_capability(const struct rts_code *code, struct decoder *decoder, uint32_t function)
{
    struct address_range range = code->index.ranges.items[function];
    uint64_t constants[CPU_REGISTER_COUNT + 1] = {0};
    const cs_insn *instruction;
    for (uint64_t address = range.start;
         address < MIN(range.end, range.start + 4096) && (instruction = decoder_at(decoder, code->image, address));) {
        address += instruction->size;
        const cs_x86_op *first = &instruction->detail->x86.operands[0], *second = first + 1;
        bool moves = instruction->id == X86_INS_MOV;
        uint64_t value = moves ? constant_in(second, constants) : 0;
        if (instruction->id == X86_INS_LEA && second->mem.base == X86_REG_RIP)
            value = address + (uint64_t)second->mem.disp;
        if (moves && first->type == X86_OP_MEM && could_be_capability(code->image, value))
            return value;
        uint32_t written = decoder_written_registers(decoder);
        for (enum cpu_register i = 0; i < CPU_REGISTER_COUNT; i++)
            if (written & 1U << i)
                constants[i] = value;
    }
    return 0;
}

/* Those functions give their own name, or an inlined one's, to the allocator. */
static uint64_t find_main_capability(const struct rts_code *code, struct decoder *decoder, bool threaded)
{
    uint64_t address = 0;
    VEC_FOR_EACH (member, &code->members)
        if (!address && call_graph_text(code, *member, threaded ? "moreCapabilities" : "initCapabilit"))
            address = find_stored_capability(code, decoder, *member);
    return address;
}

void rts_describe(const struct rts_code *code, struct rts_info *info)
{
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    *info = (struct rts_info){.present = true};
    find_version_and_way(code, info);
    info->threaded = strstr(info->way, "_thr");
    struct heap_check heap_check = layout_find_heap_check(code, &decoder);
    info->layout_confirmed = layout_read(code, &decoder, &heap_check, &info->layout);
    if (info->layout_confirmed)
        info->return_to_sched_address = heap_check.return_to_sched_address;
    info->main_capability_address = find_main_capability(code, &decoder, info->threaded);
}
