/*
 * The samples that a query selects, with their stacks as they are displayed. All display rules are applied here, so
 * every format shows the same frames. A frame is one displayed name; its id never changes while the view lives.
 */
#pragma once

#include "userspace/profile/query.h"
#include "userspace/system/units.h"

enum frame_role {
    FRAME_CODE,    /* a function, line, module or package, or a marker */
    FRAME_PROCESS, /* the root of each stack, except in folded input */
    FRAME_SPLIT,   /* "thread:7", "label:alpha": follows the process */
    FRAME_FOR,     /* "[for f]": an owner that has no frame, above those that work for it */
    FRAME_CLOSURE, /* the leaf of --by closure */
};

/* No string is NULL, and all live as long as the view. */
struct view_frame {
    const char *name; /* with _[k] for the kernel; it may hold ';' */
    const char *package, *module;
    const char *file; /* where the function is defined; for --by line and closure, that line or span */
    uint32_t line;
    uint8_t kind;  /* enum name_kind; NAME_MARKER for processes and splits */
    uint8_t flags; /* enum name_flag */
    uint8_t role;  /* enum frame_role */
};

/* Lasts until the next view_stack or view_refresh. */
struct view_stack {
    const uint32_t *frames;    /* root first; leaf first if the query inverts. Never empty */
    const uint32_t *locations; /* the profile's location behind each frame, or RECORDING_NONE */
    uint32_t depth;
    uint32_t leaf; /* the index of the frame that gets the self weight */
    /* The location of the code that was running, or waiting, whatever the query hides; or RECORDING_NONE. */
    uint32_t running;
    bool inferred; /* under --by owner: the owner has no frame, or its name is a guess */
    bool guessed;  /* the latter */
};

/* An owner's row joins its sure samples and its guessed ones. This goes before its name. */
static inline const char *view_guess_mark(uint64_t guessed, uint64_t weight)
{
    return guessed > weight / 2 ? "~" : "";
}

struct view {
    const struct profile *profile;
    struct query query;
    enum event event;
    bool inverted;
    VEC(uint32_t) samples;         /* indices into profile->samples, in time order */
    uint64_t weight, sample_count; /* their sums */
    VEC(struct view_frame) frames; /* by id. view_stack may add to it, and so move it */
    VEC(uint32_t) counts_as;       /* by id: itself, or for "[for f]" that of f */
    struct view_rules *rules;      /* private */
};

/* The profile and the query's strings must outlive the view. A NULL query asks for everything. */
struct view *view_create(const struct profile *profile, const struct query *query);
void view_destroy(struct view *view);
DEFINE_SCOPED(struct view, view_destroy)

/* Selects again from the samples that the profile holds now. */
void view_refresh(struct view *view);

static inline const struct profile_sample *view_sample(const struct view *view, size_t index)
{
    return &view->profile->samples.items[view->samples.items[index]];
}

/* Whether a sample of any event passes the query's filters. */
bool view_selects(struct view *view, const struct profile_sample *sample);
struct view_stack view_stack(struct view *view, const struct profile_sample *sample);
/* The sample's locations, root first, with an inferred owner among them. They last until the view is next used. */
const uint32_t *view_locations(struct view *view, const struct profile_sample *sample, uint32_t *depth);
/* The frame that the sample is charged to under --by owner: a function, or a marker such as [no owner]. */
uint32_t view_owner(struct view *view, const struct profile_sample *sample, bool *inferred);
bool view_has_own_code(struct view *view);
bool view_is_own(const struct view *view, const struct name *name);
/* The frame with this role and name among those seen so far, or RECORDING_NONE. */
uint32_t view_find_frame(const struct view *view, enum frame_role role, const char *name);

/* As profile_key_value, and for the owner too. */
uint64_t view_key_value(struct view *view, const struct profile_sample *sample, uint32_t key);
/* A sample's value of a key, as "7" or "[none]"; and as "thread:7". Both last until the view is next used. */
const char *view_key_text(struct view *view, const struct profile_sample *sample, uint32_t key);
const char *view_split_name(struct view *view, const struct profile_sample *sample, uint32_t key);
/* The name of a location under --by package: for code outside any package, its file's. Lives as long as the profile. */
const char *view_package_name(const struct profile *profile, const struct recording_location *location);

/* What weights are in: "nanoseconds", "bytes", "calls"; for folded input also "samples", "units", "tenths"... */
const char *view_unit(const struct view *view);
/* A weight for people: "1.25 s", "3.1 MB", "12,000". */
struct units_text view_weight_text(const struct view *view, uint64_t weight);
/* A weight as the COUNT of a folded line: samples for time, otherwise the weight itself. */
uint64_t view_weight_count(const struct view *view, uint64_t weight);
