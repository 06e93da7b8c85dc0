/* For the parent's half of a request kind (requests.h). */
#pragma once

#include "symbolize/server/wire.h"
#include "symbolize/symbolizer.h"

/*
 * Runs the kind's handler on `request`. `reply` lasts until the symbolizer's next call, and is outside bytes: read
 * strings with wire_take_text, and check every number.
 */
MUST_CHECK struct error *symbolizer_call(struct symbolizer *symbolizer, uint32_t file, enum request_kind kind,
                                         const void *request, size_t request_bytes, struct cursor *reply);
/* For a reply that makes no sense: treats it as a crash on that file, and gives the error to return. */
MUST_CHECK struct error *symbolizer_reject_reply(struct symbolizer *symbolizer, uint32_t file);
/* The process's id, or 0 while there is none. */
int symbolizer_pid(const struct symbolizer *symbolizer);
