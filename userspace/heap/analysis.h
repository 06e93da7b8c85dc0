/*
 * What is live in a copy of a heap, who holds it, and what looks like a leak. The result has no pointers, so that a
 * sandbox can hand it over in shared memory. It holds no byte of any object, but for the labels of threads.
 */
#pragma once

#include "userspace/heap/roots.h"

enum {
    HEAP_MAX_CLASSES = 1 << 20,
    HEAP_MAX_PATHS = 4 << 20,
    HEAP_MAX_DEPTH = 48,
    HEAP_MAX_SUSPECTS = 8,
};

/* The first few are no objects, and each of those is the class with its own number. */
enum class_role {
    CLASS_ROOT,
    CLASS_STABLE_POINTERS,
    CLASS_WEAK_POINTERS,
    CLASS_RUNNING_CODE,
    CLASS_SEVERAL_HOLDERS,
    CLASS_TOO_MANY_PATHS,
    CLASS_CONSTANT,
    CLASS_PLAIN,
    CLASS_LIST_CELL,
    CLASS_CHARACTER,
    CLASS_SLICE,      /* its last word is the number of bytes that it uses of a buffer */
    CLASS_WIDE_SLICE, /* the same in units of two bytes */
    CLASS_BUFFER_OWNER,
};

/* The objects that have one info table, or one constant, or the threads that have one label. */
struct heap_class {
    uint64_t info;  /* the code that names it, or 0 */
    uint32_t group; /* the first class with the same name; a constructor may have a table for each use */
    uint32_t bytes; /* of each object, if all that it holds is `pointers` words from `first_word` on; or 0 */
    uint32_t pointers;
    uint8_t first_word;
    uint8_t type;                         /* enum closure_type, or 0 */
    uint8_t role;                         /* enum class_role */
    char name[CLOSURE_DESCRIPTION_BYTES]; /* "package:Module.Name" or "[stack]"; "" for code */
};

/* The objects of one class that are held through the same classes. Path 0 is the root, and a parent comes first. */
struct heap_path {
    uint32_t parent, class;
    uint64_t bytes; /* their own */
};

enum suspect_kind {
    SUSPECT_THUNK_CHAIN,     /* count: thunks; extent: the longest chain; class: the commonest */
    SUSPECT_SLICES,          /* count: buffers; extent: the bytes of them that are used */
    SUSPECT_PINNED_BLOCKS,   /* count: blocks; extent: the live bytes in them */
    SUSPECT_STRINGS,         /* count: characters */
    SUSPECT_DEEP_STACK,      /* count: frames; class: the commonest */
    SUSPECT_BLOCKED_THREADS, /* count: threads; class: the frame in which most wait */
    SUSPECT_STABLE_POINTERS, /* count: those */
    SUSPECT_CONSTANT,        /* count: objects; class: the constant; extent: 1 if it is mutable, and 0 if lazy */
    SUSPECT_KIND_COUNT,
};

struct heap_suspect {
    uint32_t kind, path, class;
    uint32_t holder, field; /* of a chain: the constructor's class and its lazy field, from 1; or 0 */
    uint32_t applied;       /* of a chain: the class of the function that its thunks point to first; or 0 */
    uint64_t bytes, count, extent;
};

/* It is large, and mostly stays untouched: map it, zeroed. */
struct heap_analysis {
    _Atomic uint64_t traced_objects; /* so far */
    uint64_t live_bytes, live_objects, unknown_objects;
    uint64_t locked_objects; /* unknown only for the instant at which the copy was made */
    uint64_t nursery_live_bytes, pinned_waste_bytes;
    uint32_t pinning_path; /* or 0 */
    uint32_t class_count, path_count, suspect_count;
    struct heap_suspect suspects[HEAP_MAX_SUSPECTS]; /* the largest first */
    struct heap_class classes[HEAP_MAX_CLASSES];
    struct heap_path paths[HEAP_MAX_PATHS];
};

/* Any bytes give a result, in time and memory that are bounded by the image's size. */
void heap_analyse(const struct heap_image *image, const struct heap_roots *roots, struct heap_analysis *analysis);
/* Whether every index and text of a result that came from a sandbox is safe to use. */
bool heap_analysis_is_sound(const struct heap_analysis *analysis);
/* What the analysis may need beside the image, if all its objects are small. */
uint64_t heap_analysis_memory_bytes(const struct heap_image *image);
