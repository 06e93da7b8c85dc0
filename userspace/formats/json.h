/* What the JSON formats share. The functions that give a value give a new reference. */
#pragma once

#include "userspace/profile/view.h"

#include <jansson.h>

enum {
    REPORT_JSON_SCHEMA = 1
};

enum json_layout {
    JSON_LAYOUT_INDENTED,
    JSON_LAYOUT_LINE,
    JSON_LAYOUT_COMPACT, /* one line without spaces */
};

json_t *json_count(uint64_t count);
json_t *json_seconds(uint64_t ns);
/* Null where the whole is 0. */
json_t *json_fraction(double part, double whole);
/* Null for "". */
json_t *json_known_text(const char *text);
/* Takes the value, and gives null instead unless it was measured. */
json_t *json_if(bool measured, json_t *value);
/* An object with the frame's name, package, module, file, line, kind and flags. */
json_t *json_frame(const struct view_frame *frame);
/* Takes the value. A failed write shows in the stream's error flag, which the caller checks. */
void json_put(json_t *value, enum json_layout layout, FILE *out);
/* Takes the document, which is NULL if jansson could not build it. */
MUST_CHECK struct error *json_print(json_t *document, FILE *out);
