/* One row of DWARF call-frame information, reduced to an unwind_rule. */
#pragma once

#include "symbolize/unwind_rule.h"

#include <elfutils/libdw.h>
#include <stdbool.h>

/* False if no entry covers `address`. A row that the rule cannot express gives UNWIND_NONE. `cfi` may be NULL. */
bool dwarf_rule_find(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule);
