/*
 * The runtime's C functions, with the functions and strings that each refers to. Bytes are matched, not decoded: a
 * match counts only if it points exactly at a function or a string, which chance almost never does.
 */
#pragma once

#include "symbolize/elf/fde_index.h"
#include "symbolize/rts/rts_code.h"

enum {
    NO_FUNCTION = UINT32_MAX
};

struct rts_call {
    uint32_t callee;
    bool jump;
    bool conditional; /* only a part that the compiler split off is entered so */
};

/* Functions are numbered by their place in the index. */
struct rts_function {
    bool scanned;
    uint8_t role; /* enum code_role */
    const char *name;
    uint32_t first_call, call_count, first_text, text_count;
};

struct rts_code {
    const struct image *image;
    struct fde_index index;
    struct rts_function *functions;
    VEC(struct rts_call) calls;
    VEC(const char *) texts;     /* inside the image */
    VEC(uint32_t) members;       /* the runtime's functions */
    struct address_range extent; /* of the members, without those that the linker moved away as hot or cold */
    uint32_t stg_run;
};

#define FOR_EACH_CALL(call, code, function)                                                                            \
    for (const struct rts_call *(call) = (code)->calls.items + (code)->functions[function].first_call,                 \
                               *call##_end = (call) + (code)->functions[function].call_count;                          \
         (call) < call##_end; (call)++)

/* Fills `members` and `extent`, starting from `stg_run`, and gives each member ROLE_RTS. */
void call_graph_build(struct rts_code *code, bool whole_file);
bool call_graph_calls(const struct rts_code *code, uint32_t caller, uint32_t callee);
/* The first string that the function refers to which starts with `prefix`, or NULL. */
const char *call_graph_text(const struct rts_code *code, uint32_t function, const char *prefix);
/* The first member with such a string, or NO_FUNCTION. */
uint32_t call_graph_find(const struct rts_code *code, const char *prefix);
