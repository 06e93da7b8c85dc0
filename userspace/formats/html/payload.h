/*
 * The profile as the page reads it (page/payload.js). Every number is an unsigned LEB128. A table is its count of rows,
 * then each column in turn, with each value as the zigzag-coded difference from the one above it.
 *
 *   header    its length, then JSON (header.h)
 *   tree      the node count, then each node but the root, depth first: 2 * F + J. F is 0 if its function is the latest
 *             that was called from its parent's function, else the function's index plus 1. If J is 1, the number of
 *             steps up from the node before to its parent follows; otherwise the parent is the node before
 *   samples   a table, layer by layer and in order of time: node, microseconds, weight, context, the line of the leaf,
 *             the line of the innermost frame of the user's code if that is not the leaf, the line that ghc was
 *             compiling, and for wall-clock time the microseconds since the thread's sample before
 *   contexts  a table: flags, then the value of each facet that has any
 *   vitals    a table: process, microseconds at the end, microseconds long, heap bytes, live bytes, collections, and
 *             those of them that were major
 *   pauses    a table: process, microseconds at the start, nanoseconds long, nanoseconds of waiting, generation or -1
 *
 * The page carries its own reader, so the layout is no promise and has no version.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/formats/flame/graph.h"
#include "userspace/formats/html/html.h"

/* Adds the samples of the graph's layers to it, and encodes it. `window` may be NULL. */
MUST_CHECK struct error *payload_encode(struct graph *graph, const struct html_window *window, struct buffer *payload);
