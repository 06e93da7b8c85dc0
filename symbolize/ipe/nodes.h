/* Recognises the per-module records, or nodes, that hold IPE entries. Private to symbolize/ipe/. */
#pragma once

#include "symbolize/ipe/ipe.h"

enum ipe_format {
    IPE_POINTERS,  /* 9.2: seven pointers an entry, and no node; one is made up for each module */
    IPE_INLINE_32, /* 9.4: entries follow the node, each with its info pointer */
    IPE_INLINE_40, /* 9.6: the same, with file and span apart */
    IPE_TABLE_32,  /* 9.8: info pointers in an array of their own; may be compressed */
    IPE_TABLE_24,  /* 9.10 and later: unit and module are in the node; with or without the .ipe section */
};

struct ipe_node {
    enum ipe_format format;
    uint64_t count;
    uint64_t pointers_address, pointer_stride; /* of the info pointers */
    struct cursor entries, strings;
    uint64_t entries_bytes, strings_bytes; /* once decompressed */
    uint32_t unit, module;                 /* offsets into the strings */
    bool compressed;
};

enum node_match {
    NODE_ABSENT,
    NODE_FOUND,
    NODE_DAMAGED,
};

enum {
    NODE_WORDS = 10 /* that ipe_node_at looks at */
};

/* `words` are the file's bytes at `address`, before relocation, and zero past the end of the segment. */
enum node_match ipe_node_at(const struct image *image, struct relocations *relocations, uint64_t address,
                            const uint64_t words[NODE_WORDS], struct ipe_node *node);
/* Reads an entry of the oldest format, if there is one at `address`. */
bool ipe_pointer_entry_at(const struct image *image, struct relocations *relocations, uint64_t address,
                          struct ipe_entry *entry);
/* Fills all but the address. The node must not be compressed. */
bool ipe_node_read(const struct ipe_node *node, uint64_t position, struct ipe_entry *entry);
