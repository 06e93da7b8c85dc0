/* The JSON that starts a page's payload: the caption, the findings, and the tables that the rest refers to. */
#pragma once

#include "userspace/formats/html/facets.h"
#include "userspace/formats/html/hot_lines.h"
#include "userspace/formats/html/html.h"

struct page_contents {
    struct graph *graph;
    const struct html_window *window; /* or NULL */
    struct time_range span;           /* of the timeline */
    struct facets facets;
    struct hot_lines lines;
    struct map latest_looks; /* by thread: the time of its latest sample of wall-clock time */
};

/* page/payload.js gives the type of each field. */
MUST_CHECK struct error *page_header_encode(const struct page_contents *page, struct buffer *json);
