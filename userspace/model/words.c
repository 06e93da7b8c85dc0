#include "userspace/model/words.h"

#define EVENT_KIND(number, ...) [number] = {__VA_ARGS__},
const struct event_kind event_kinds[EVENT_COUNT] = {FOR_EACH_EVENT(EVENT_KIND)};

const struct word activity_words[ACTIVITY_COUNT] = {
    [ACTIVITY_HASKELL] = {"haskell", "Haskell"},
    [ACTIVITY_GC] = {"gc", "GC"},
    [ACTIVITY_RTS] = {"rts", "RTS"},
    [ACTIVITY_C] = {"c", "C"},
    [ACTIVITY_KERNEL] = {"kernel", "kernel"},
    [ACTIVITY_BLOCKED] = {"blocked", "blocked"},
    [ACTIVITY_OTHER] = {"other", "other"},
    [ACTIVITY_UNSAMPLED] = {"unsampled", "unsampled"},
};

const struct word walk_end_words[WALK_END_COUNT] = {
    [WALK_COMPLETE] = {"complete", "complete"},
    [WALK_NO_FIRST_FRAME] = {"no_first_frame", "no first frame"},
    [WALK_BAD_FRAME] = {"bad_frame", "bad frame"},
    [WALK_UNREADABLE] = {"unreadable", "unreadable memory"},
    [WALK_TOO_DEEP] = {"too_deep", "too deep"},
    [WALK_NO_FILE] = {"no_file", "code without its file"},
    [WALK_NO_UNWIND_RULE] = {"no_unwind_rule", "C code without unwind data"},
    [WALK_C_STACK_CUT] = {"c_stack_cut", "C stack longer than its copy"},
    [WALK_NO_THREAD] = {"no_thread", "Haskell caller not found"},
    [WALK_UNKNOWN_RUNTIME] = {"unknown_runtime", "unconfirmed runtime"},
    [WALK_OTHER] = {"other", "for other reasons"},
};

const struct word loss_words[LOSS_COUNT] = {
    [LOSS_RING_FULL] = {"ring_full", "ring buffer full"},
    [LOSS_QUEUE_FULL] = {"queue_full", "ghcprof fell behind"},
    [LOSS_SKIPPED] = {"skipped", "skipped"},
    [LOSS_THROTTLED] = {"throttled", "throttled by the kernel"},
    [LOSS_PROCESS_LIMIT] = {"process_limit", "too many processes"},
    [LOSS_DAMAGED] = {"damaged", "malformed"},
    [LOSS_OTHER] = {"other", "for other reasons"},
    [LOSS_NOT_STORED] = {"not_stored", "could not be written"},
};

const struct word name_kind_words[NAME_MARKER + 1] = {
    [NAME_HASKELL] = {"haskell", "Haskell"}, [NAME_RTS] = {"rts", "RTS"},          [NAME_C] = {"c", "C"},
    [NAME_KERNEL] = {"kernel", "kernel"},    [NAME_MARKER] = {"marker", "marker"},
};
