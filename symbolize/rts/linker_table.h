/*
 * The runtime has a linker of its own, for GHCi and Template Haskell, and keeps the names of its exports for it in an
 * ordinary array, which `strip` does not touch. Only a runtime that was built in split sections loses it.
 */
#pragma once

#include "symbolize/rts/routine_graph.h"

/* Names each routine that the array lists, if the file has it. */
void linker_table_name_routines(struct routine_graph *graph);
