/*
 * The profile as the page reads it (page/payload.js). Every number is an unsigned LEB128.
 *
 *   header   its length, then JSON: the caption and the tables that the rest refers to
 *   tree     the node count, then each node but the root: 2 * F + J. F is 0 if its function is the latest that was
 *            called from its parent's function, else the function's index plus 1. If J is 1, the distance back to its
 *            parent follows; otherwise the parent is the node before
 *   samples  their count, then seven columns: node, microseconds, weight, track, line, activity, and twice the owner,
 *            plus 1 if it is inferred. Each value is the zigzag-coded difference from the one above it
 *
 * The page carries its own reader, so the layout is no promise and has no version.
 */
#pragma once

#include "base/buffer.h"
#include "userspace/formats/flame/graph.h"

/* Adds the samples of the graph's layers to it, and encodes it. */
MUST_CHECK struct error *payload_encode(struct graph *graph, struct buffer *payload);
