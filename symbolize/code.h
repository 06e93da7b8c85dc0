/* What the symbolizer can tell from a file's instructions. Strings are kept in `strings`. */
#pragma once

#include "symbolize/symbolizer.h"

enum {
    SITES_MAX_COLLECTIONS = 4
};

/* Addresses in the file; 0 for what was not found. */
struct runtime_sites {
    uint64_t leave;      /* stg_gc_noregs is about to return to the scheduler */
    uint64_t next_block; /* stg_gc_noregs is about to take the nursery's next block */
    uint64_t large;      /* allocateMightFail has a large object's words in rsi, and its capability in rdi */
    uint64_t collection_calls[SITES_MAX_COLLECTIONS];    /* five-byte calls of GarbageCollect */
    uint64_t collection_ends[SITES_MAX_COLLECTIONS];     /* reached once each call has returned */
    uint64_t collection_requests[SITES_MAX_COLLECTIONS]; /* reached as the function that makes it begins */
};

MUST_CHECK struct error *code_runtime_sites(struct symbolizer *symbolizer, uint32_t file, struct runtime_sites *sites);

/* What an info pointer says about its objects. */
struct closure_shape {
    uint32_t type;          /* enum closure_type, or 0 if the address is no info pointer of a heap object */
    uint32_t payload_words; /* 0 also where each object has its own size */
};

MUST_CHECK struct error *code_closure_shape(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                            struct closure_shape *shape);

struct code_closure {
    uint64_t info_address; /* 0 if it is defined in another file */
    uint32_t bytes;
    struct name name;
};

struct code_heap_check {
    uint64_t address; /* 0 if there is none */
    VEC(struct code_closure) closures;
};

/* The heap check of `bytes` that runs first after the function, thunk or continuation at `entry_address` is entered. */
MUST_CHECK struct error *code_heap_check(struct symbolizer *symbolizer, uint32_t file, uint64_t entry_address,
                                         uint32_t bytes, struct strings *strings, struct code_heap_check *check);

struct code_count_point {
    uint64_t address;
    struct name name;
};

typedef VEC(struct code_count_point) code_count_points;

/* Where the entries of a function can be counted: nowhere, if the file lacks it. The error says why it cannot be. */
MUST_CHECK struct error *code_count_points_of(struct symbolizer *symbolizer, uint32_t file, const char *function,
                                              struct strings *strings, code_count_points *points);

enum code_line_kind {
    CODE_LINE_PROCEDURE, /* `text` is its raw name */
    CODE_LINE_TABLE,
    CODE_LINE_INSTRUCTION,
};

struct code_line {
    uint64_t address;
    uint32_t bytes, kind;
    const char *text, *comment;
    const char *source_file;
    uint32_t line;
};

typedef VEC(struct code_line) code_lines;

/* Appends the disassembly of the procedures that are named `function` and of those that hold the addresses. */
MUST_CHECK struct error *code_disassemble(struct symbolizer *symbolizer, uint32_t file, const char *function,
                                          const uint64_t *addresses, size_t count, struct strings *strings,
                                          code_lines *lines);
