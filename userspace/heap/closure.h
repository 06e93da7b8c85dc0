/*
 * The closure reader: a heap object's kind, size and pointers, from its info table. It needs no symbols, and works over
 * any memory that a `struct remote` is given. Pointers may be tagged. pointers.h adds those that only a bitmap shows.
 */
#pragma once

#include "userspace/heap/remote.h"

enum {
    CLOSURE_DESCRIPTION_BYTES = 200
};

struct closure {
    uint64_t address, info; /* untagged */
    uint32_t type;          /* enum closure_type */
    uint64_t bytes;         /* with the header */
    /* The fields that are all pointers, counted in words after the header. */
    uint64_t first_pointer, pointer_count;
};

/* False for what is no object, such as a frame, a moved object's forwarding address, or memory that cannot be read. */
MUST_CHECK bool closure_read(struct remote *remote, uint64_t pointer, struct closure *closure);
/* The type alone, which costs less; 0 if there is none. */
uint32_t closure_type_of(struct remote *remote, uint64_t pointer);
/* An object's or a frame's table. Zeroed if there is none at `info`. */
struct info_fields closure_table_at(struct remote *remote, uint64_t info);

static inline uint64_t closure_untagged(uint64_t pointer)
{
    return pointer & ~(uint64_t)RTS_POINTER_TAG_MASK;
}

/* Of the word `index` places after an object's header. */
static inline uint64_t closure_field_address(const struct remote *remote, uint64_t pointer, uint64_t index)
{
    return closure_untagged(pointer) + remote->layout.header_bytes + index * sizeof(uint64_t);
}

static inline uint64_t closure_profiling_bytes(const struct remote *remote)
{
    return remote->layout.header_bytes - RTS_PLAIN_HEADER_BYTES;
}

static inline uint64_t closure_transaction_entry_words(const struct remote *remote)
{
    return remote->threaded ? RTS_THREADED_TREC_ENTRY_WORDS : RTS_PLAIN_TREC_ENTRY_WORDS;
}

MUST_CHECK bool closure_field(struct remote *remote, uint64_t pointer, uint64_t index, uint64_t *word);
/* One of its pointer fields. False past the last. */
MUST_CHECK bool closure_pointer(struct remote *remote, const struct closure *closure, uint64_t index,
                                uint64_t *pointer);
/* A constructor's "package:Module.Name". False if it cannot be read or is too long, and then it may lack its NUL. */
MUST_CHECK bool closure_description(struct remote *remote, uint64_t info, char description[CLOSURE_DESCRIPTION_BYTES]);
/* Follows indirections to a constructor, and gives it with its "package:Module.Name". 0 for anything else. */
uint64_t closure_constructor(struct remote *remote, uint64_t pointer, char description[CLOSURE_DESCRIPTION_BYTES]);
