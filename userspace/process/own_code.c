#include "userspace/process/own_code.h"

static void read_range(struct file_table *files, struct mapped_file *file)
{
    file->own_range_read = true;
    struct error *error =
        symbolizer_own_range(file_table_symbolizer(files), file->handle, &file->own_range, &file->own_range_mixed);
    if (error)
        file_table_give_up(files, file, error);
}

void own_code_describe(struct space *space, struct process_hint *hint)
{
    hint->own_code = OWN_CODE_NONE;
    VEC_FOR_EACH (mapping, &space->mappings) {
        struct mapped_file *file = mapping->file;
        uint64_t start_address;
        if (!file || file->state != FILE_READY || !file->info.haskell ||
            space_locate(space, mapping->start, &file, &start_address) != CODE_IN_FILE)
            continue;
        if (!file->own_range_read)
            read_range(space->files, file);
        if (!file->own_range.end_address)
            continue;
        hint->own_code =
            hint->own_code == OWN_CODE_NONE && !file->own_range_mixed ? OWN_CODE_IN_RANGE : OWN_CODE_ANYWHERE;
        hint->own_start = mapping->start - start_address + file->own_range.start_address;
        hint->own_bytes = file->own_range.end_address - file->own_range.start_address;
    }
}
