#include "userspace/compiler/library.h"

#include "bpf/compiler_constructors.h"
#include "symbolize/info_fields.h"

#include <ctype.h>

enum {
    PIECE_BYTES = 1 << 18,
    MOST_CONSTRUCTORS = 256,
    MOST_WORDS = 255, /* of any of them */
};

struct constructor_table {
    int32_t description, padding;
    struct info_fields fields;
};

static bool is_versioned(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    return !strncmp(name, stem, length) &&
           (!name[length] || (name[length] == '-' && isdigit((unsigned char)name[length + 1])));
}

bool ghc_library_is_expected(const struct process *process)
{
    /* The kernel cuts the last name short. */
    static const char *const programs[] = {"ghc", "haddock", "haddock-ghc", "ghcide", "haskell-languag"};
    for (size_t i = 0; i < ARRAY_LENGTH(programs) && process->runtime.haskell && process->name; i++)
        if (is_versioned(process->name, programs[i]))
            return true;
    return false;
}

struct mapped_file *ghc_library_of(const struct process *process)
{
    if (!process->runtime.haskell)
        return NULL;
    VEC_FOR_EACH (mapping, &process->space.mappings)
        if (mapping->file && is_versioned(basename(mapping->file->path), "libHSghc"))
            return mapping->file;
    return ghc_library_is_expected(process) ? process->runtime.file : NULL;
}

static void add_if_wanted(const struct mapped_file *file, uint64_t info, const struct constructor_table *table,
                          address_list *constructors)
{
    char text[GHC_DESCRIPTION_BYTES] = "";
    /* The last description may end with its segment. */
    for (size_t length = sizeof(text);
         length && !mapped_file_read(file, info + (uint64_t)(int64_t)table->description, length, text);)
        length -= 8;
    enum ghc_kind kind = ghc_kind_of_description(text);
    if (kind != GHC_OTHER && constructors->count < MOST_CONSTRUCTORS)
        VEC_PUSH(constructors, ghc_constructor_mark(info, table->description, table->fields.pointers) << 8 | kind);
}

/* Tables lie among the code. Few other bytes look like one, and none of those leads to a description. */
void ghc_library_constructors(const struct mapped_file *file, address_list *constructors)
{
    struct constructor_table table;
    SCOPED_FREE uint8_t *piece = xmalloc(PIECE_BYTES + sizeof(table));
    for (uint32_t i = 0; i < file->info.segment_count; i++) {
        const struct file_segment *segment = &file->info.segments[i];
        uint64_t end = segment->address + segment->file_bytes;
        for (uint64_t start = (segment->address + 7) & ~7ULL; segment->executable && start < end;
             start += PIECE_BYTES) {
            size_t length = MIN(end - start, PIECE_BYTES + sizeof(table) - 8);
            if (!mapped_file_read(file, start, length, piece))
                return;
            for (size_t at = 0; at + sizeof(table) <= length; at += 8) {
                memcpy(&table, piece + at, sizeof(table));
                if (closure_is_constructor(table.fields.type) && table.description && !table.padding &&
                    table.fields.pointers - 1 < MOST_WORDS && table.fields.non_pointers <= MOST_WORDS)
                    add_if_wanted(file, start + at + sizeof(table), &table, constructors);
            }
        }
    }
}
