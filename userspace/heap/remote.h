/* Another process's heap objects, read a page at a time: threads and their stacks lie close together. */
#pragma once

#include "base/map.h"
#include "bpf/layout.h"
#include "userspace/system/proc.h"

enum {
    REMOTE_DESCRIPTION_BYTES = 96
};

/* Set the first three fields and zero the rest. */
struct remote {
    struct memory_reader memory;
    struct rts_layout layout;
    bool threaded;
    struct map page_offsets;
    struct buffer pages;
    struct map tables; /* the start of each info table read so far */
};

void remote_deinit(struct remote *remote);
/* The process has run since the last read. */
void remote_forget(struct remote *remote);

MUST_CHECK bool remote_read(struct remote *remote, uint64_t address, size_t length, void *into);
MUST_CHECK bool remote_word(struct remote *remote, uint64_t address, uint64_t *word);

struct remote_table {
    uint32_t type;   /* enum closure_type, or 0 if it cannot be read */
    uint32_t layout; /* the low half: an object's number of pointers, or a frame's size and bitmap */
};

struct remote_table remote_table_at(struct remote *remote, uint64_t info);
/* The table of the object that a pointer, tagged or not, leads to. */
struct remote_table remote_table_of(struct remote *remote, uint64_t pointer);
/* The word `index` places after an object's header. */
MUST_CHECK bool remote_field(struct remote *remote, uint64_t pointer, size_t index, uint64_t *word);
/* Follows indirections to a constructor, and gives it with its "package:Module.Name". 0 for anything else. */
uint64_t remote_constructor(struct remote *remote, uint64_t pointer, char description[REMOTE_DESCRIPTION_BYTES]);
