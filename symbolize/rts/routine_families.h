/* The routines that GHC generates in series: selectors, unknown calls, and the thunks and frames of those. */
#pragma once

#include "symbolize/rts/routine_graph.h"

/* Names each member from the number or the pattern of arguments that sets it apart. */
void routine_families_name(struct routine_graph *graph);
