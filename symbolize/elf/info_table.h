/*
 * Finds the info tables that GHC puts in the text, just before each entry point and return point. A table is known
 * by its shape alone, so this needs no symbols and costs only the bytes that are looked at.
 */
#pragma once

#include "symbolize/elf/image.h"
#include "symbolize/info_fields.h"

struct info_table {
    uint64_t start_address;      /* the bytes from here to the entry are data, not code */
    uint64_t entry_address;      /* the info pointer */
    uint64_t slow_entry_address; /* of a function with an unusual argument pattern, or 0 */
    const char *description;     /* of a constructor: "package:Module.Name", unchecked; otherwise NULL */
    uint32_t pointers;           /* of a closure's payload */
    uint32_t payload_words;      /* as info_payload_words gives them */
    uint8_t type;                /* enum closure_type */
};

bool info_table_at(const struct image *image, uint64_t entry_address, struct info_table *table);
/* The first table whose entry is in [from, limit), within the segment that holds `from`. */
bool info_table_next(const struct image *image, uint64_t from, uint64_t limit, struct info_table *table);
/* The last table whose entry is in [floor, address], within the segment that holds `address`. */
bool info_table_previous(const struct image *image, uint64_t floor, uint64_t address, struct info_table *table);
