/* Checks on the child's answers, which are outside bytes: a file may have taken the child over. */
#pragma once

#include "base/cursor.h"
#include "symbolize/symbolizer.h"

MUST_CHECK bool answer_take_file_info(struct cursor *reply, struct file_info *info);
MUST_CHECK bool answer_take_unwind_rule(struct cursor *reply, uint64_t address, struct unwind_rule *rule);
