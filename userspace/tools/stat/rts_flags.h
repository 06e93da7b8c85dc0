/* Where flags for the RTS go among a command's arguments, and which of the user's own they would clash with. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

typedef VEC(char *) argument_list;

/*
 * Appends `argv` and a NULL, with "+RTS --machine-readable FLAG -RTS" at the last place where the RTS still looks: so
 * it overrides the user's -T, and the program's own arguments stay as they were. The strings are borrowed.
 */
void rts_flags_insert(char *const *argv, const char *flag, argument_list *arguments);
/* Whether the RTS is already asked to print statistics, which ghcprof's flags would take away from the user. */
bool rts_flags_ask_for_statistics(char *const *argv);
/* The same for flags that spaces separate, as in GHCRTS. */
bool rts_flags_text_asks_for_statistics(const char *flags);
