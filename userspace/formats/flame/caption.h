/* The words around a flame graph: what was profiled, its figures, and what the reader must know to trust it. */
#pragma once

#include "userspace/formats/flame/graph.h"

typedef VEC(char *) caption_texts;

struct caption {
    char *title;
    caption_texts facts, warnings;
    /* The page works these out for what is chosen, and shows the suspects as findings. */
    caption_texts figures, suspects;
};

/* Of the graph's first layer, or of both sides of a comparison. */
void caption_init(struct caption *caption, const struct graph *graph);
void caption_deinit(struct caption *caption);
