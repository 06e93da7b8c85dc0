/* What a module's debug data and symbols show of its source: which names it exports, and what is defined where. */
#pragma once

#include "symbolize/names/debug_facts.h"

struct definitions;
void definitions_destroy(struct definitions *definitions);

/* Whether the module has an external binding of this name, such as "insert" or "$winsert". */
bool definitions_exports(struct region *region, const char *name, size_t length);
/* Its procedure; NO_PROCEDURE also for a binding that is only data. */
uint32_t definitions_export_procedure(struct region *region, const char *name, size_t length);

/* The first line of a definition, by its path without an instance. The file is NULL if it is unknown. */
struct location definitions_find(struct region *region, const char *path);

enum line_certainty {
    LINE_UNKNOWN,
    LINE_FOLLOWS, /* the name's code precedes the line, and no other definition is known to start in between */
    LINE_WITHIN,
};

/* The top-level name whose definition holds a line of the module's own file. */
enum line_certainty definitions_name_at(struct region *region, uint32_t line, const char **name);
/* The same, but NULL unless the line is surely that of one function, and of no other. */
const char *definitions_only_name_at(struct region *region, uint32_t line);
