/* One process's executable mappings, and what they say about a runtime address. */
#pragma once

#include "userspace/process/files.h"
#include "userspace/unwind/lookup.h"

enum {
    SPACE_MAX_MAPPINGS = 65536
};

struct mapping {
    uint64_t start, end, file_offset;
    struct mapped_file *file; /* NULL for anonymous memory, or a file that could not be opened */
    bool anonymous;
};

struct space {
    pid_t pid;
    struct file_table *files;
    VEC(struct mapping) mappings; /* sorted */
    struct map shapes;            /* frame shapes, by runtime address */
    uint32_t changes;             /* rises with each new mapping */
    uint32_t replacements;        /* rises when an address may have changed its meaning */
};

void space_init(struct space *space, pid_t pid, struct file_table *files);
void space_deinit(struct space *space);

/* Opens the report's file at once. The mapping holds a reference to it, which space_add takes over. */
struct mapping space_mapping_of(struct file_table *files, const struct mapping_report *report);
void space_add(struct space *space, struct mapping mapping);
/* Adds what the parent of a fork had mapped. */
void space_inherit(struct space *space, const struct space *parent);
/* Shows each executable mapping that /proc lists now. False, with errno, if that cannot be read. */
bool space_list_mappings(pid_t pid, void (*see)(void *context, const struct mapping_report *report), void *context);
/* Adds those. */
bool space_scan(struct space *space);

/* Where a runtime address lies. With CODE_IN_FILE, gives the file, which is ready, and the file's own address. */
enum code_place space_locate(struct space *space, uint64_t runtime_address, struct mapped_file **file,
                             uint64_t *address);

struct runtime {
    bool haskell;             /* it is a GHC program, though its runtime may be yet to load */
    struct mapped_file *file; /* the one that holds the runtime, or NULL; see file->info.rts */
    uint64_t load_bias;       /* a runtime address minus that file's own address */
};

/* Looks at the executable and the Haskell libraries; if `thorough`, at every file. */
struct runtime space_find_runtime(struct space *space, bool thorough);

/* Answers the walkers' questions from this space. */
struct code_lookup space_lookup(struct space *space);
