/* What the files of a view share. Private to them. */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/owner.h"
#include "userspace/profile/view.h"

/* What the query makes of one location. It is worked out when a stack first needs it. */
struct shown_location {
    uint32_t frame;
    uint32_t marks;
    uint32_t owner_frame[2], for_frame; /* each one higher, so that 0 is not yet known */
};

struct view_rules {
    struct strings strings;
    struct map frame_index;       /* by role and name */
    struct map ambiguous_sources; /* frames that are defined in more than one place */
    VEC(struct shown_location) shown;
    VEC(uint8_t) catch_parts; /* by location, like `shown` */
    uint64_t location_generation;
    VEC(uint32_t) process_frames; /* each one higher, so that 0 is not yet known */
    VEC(uint32_t) positions;      /* by frame: where it last stood in a stack */
    VEC(uint32_t) recorded, frames, locations;
    struct buffer text;
    char digits[21];
    uint64_t split_keys;
    uint32_t by_key;
    struct owner_finder owners;
    struct owner owner; /* of the stack in `recorded` */
    uint32_t for_index; /* where an inferred owner stands in `recorded`, or RECORDING_NONE */
};

/* Each gives the id of a frame, which it adds if it is new. */
uint32_t view_plain_frame(struct view *view, enum frame_role role, const char *name);
uint32_t view_code_frame(struct view *view, const struct recording_location *location);
uint32_t view_closure_frame(struct view *view, uint32_t closure);
/* The top-level function around a location, which is what -prof would name; and "[for" that function "]". */
uint32_t view_owner_frame(struct view *view, uint32_t id, bool inferred);
uint32_t view_for_frame(struct view *view, uint32_t location);

bool view_is_guessed_function(const struct name *name);
