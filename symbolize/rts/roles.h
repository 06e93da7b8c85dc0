/* What the runtime's functions are, from the messages that they can print and from who calls whom. */
#pragma once

#include "symbolize/rts/call_graph.h"

/* Refines the members' roles, and names those that it can. */
void roles_assign(struct rts_code *code);
