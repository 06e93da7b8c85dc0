/* A dump's threads, gathered by what they have in common. */
#pragma once

#include "userspace/profile/view.h"
#include "userspace/tools/dump/dump.h"

typedef VEC(const struct dump_thread *) thread_list;

/* Threads in one state, with one stack. */
struct stack_group {
    thread_list threads;
    enum thread_state state;
};

/* Threads that wait on one object. */
struct object_group {
    thread_list threads;
    uint64_t address;
};

struct dump_groups {
    const struct dump *dump;
    struct view *view;
    VEC(struct stack_group) by_stack;   /* by state, and then the largest first */
    VEC(struct object_group) by_object; /* the largest first; only those of several threads */
};

void dump_groups_init(struct dump_groups *groups, const struct dump *dump, bool raw);
void dump_groups_deinit(struct dump_groups *groups);

static inline const struct profile_sample *dump_sample(const struct dump *dump, const struct dump_thread *thread)
{
    return &dump->profile->samples.items[thread->sample];
}

/* One frame of a displayed stack, with the line that it waits at. */
struct dump_frame {
    struct view_frame frame;
    const char *file;
    uint32_t line;
};

typedef VEC(struct dump_frame) dump_frames;

/* Replaces `frames` with a thread's stack, innermost first. */
void dump_groups_stack(const struct dump_groups *groups, const struct dump_thread *thread, dump_frames *frames);

void dump_print_text(const struct dump_groups *groups, FILE *out);
MUST_CHECK struct error *dump_print_json(const struct dump_groups *groups, FILE *out);
