/* The runtime's C functions and Cmm routines in one graph, with the names that have been found for them so far. */
#pragma once

#include "base/strings.h"
#include "symbolize/elf/relocations.h"
#include "symbolize/rts/call_graph.h"
#include "symbolize/x86_64/cmm_routines.h"

struct routine {
    struct info_table table; /* without one, the type is 0 and both addresses are the entry */
    uint64_t end_address;
    uint32_t function;  /* its number in the call graph; NO_FUNCTION for Cmm */
    uint32_t groups;    /* a bit for each group of routine_rules.c that it is in */
    const char *symbol; /* as the linker would call it, or NULL */
};

/* A reference to the entry of a routine. */
struct routine_edge {
    struct routine *from, *to;
    enum scan_use use;
};

/* A reference of Cmm code to anything else: a message, a table, a variable. */
struct routine_datum {
    struct routine *user;
    uint64_t address;
};

struct routine_graph {
    const struct rts_code *code;
    struct relocations *relocations;
    struct decoder decoder;
    struct strings symbols;
    VEC(struct routine) routines; /* by address */
    VEC(struct routine_edge) edges;
    VEC(struct routine_datum) data;
};

/* No routine has a name yet. `code` and `relocations` must outlive the graph. */
void routine_graph_init(struct routine_graph *graph, const struct rts_code *code, struct relocations *relocations);
void routine_graph_deinit(struct routine_graph *graph);

/* The routine whose table or code holds `address`, or NULL. */
struct routine *routine_graph_holder(const struct routine_graph *graph, uint64_t address);
/* The routine that is entered at `address`, or NULL. */
struct routine *routine_graph_entered(const struct routine_graph *graph, uint64_t address);
/* Does nothing to a routine that has a name already. */
PRINTF_LIKE(3) void routine_graph_name(struct routine_graph *graph, struct routine *routine, const char *format, ...);
/* See cmm_routines_count. */
size_t routine_graph_count(struct routine_graph *graph, const struct routine *routine, const char *pattern);

/* All zero for a routine without a table. */
struct info_fields routine_graph_fields(const struct routine_graph *graph, const struct routine *routine);

static inline bool routine_is(const struct routine *routine, const char *symbol)
{
    return routine->symbol && !strcmp(routine->symbol, symbol);
}
