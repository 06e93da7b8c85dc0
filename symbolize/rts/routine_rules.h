/* What sets each of the runtime's busy routines apart: its table, its messages, its constants, and its neighbours. */
#pragma once

#include "symbolize/rts/routine_graph.h"

/* Names the routines that fit a rule. A rule that fits too many, or that mentions an unknown name, names none. */
void routine_rules_apply(struct routine_graph *graph);
