/* The shapes that leaks have. One heap cannot show growth, so each is only a suspect, and must be large to be named. */
#pragma once

#include "userspace/heap/paths.h"

/* Fills the analysis's suspects and its waste in pinned blocks, with paths as `paths` numbers them. */
void heap_suspects_find(struct heap_graph *graph, const struct heap_paths *paths, const struct heap_roots *roots);
