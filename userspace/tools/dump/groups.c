#include "userspace/tools/dump/groups.h"

void dump_groups_stack(const struct dump_groups *groups, const struct dump_thread *thread, dump_frames *frames)
{
    const struct profile *profile = groups->dump->profile;
    struct view_stack stack = view_stack(groups->view, dump_sample(groups->dump, thread));
    frames->count = 0;
    for (size_t i = stack.depth; i--;) {
        struct view_frame frame = groups->view->frames.items[stack.frames[i]];
        const struct name *name =
            stack.locations[i] == RECORDING_NONE ? NULL : &profile->locations.items[stack.locations[i]].name;
        bool has_line = name && name->line;
        /* The state says all that the runtime's own frames on top of a waiting thread would. */
        bool is_noise = !frames->count && i > 1 && (frame.flags & NAME_PLUMBING) && !groups->view->query.raw;
        if (frame.role == FRAME_CODE && !is_noise)
            VEC_PUSH(frames, (struct dump_frame){frame, has_line ? name->source_file : frame.file,
                                                 has_line ? name->line : frame.line});
    }
}

static int by_state_and_size(const void *a, const void *b)
{
    const struct stack_group *left = a, *right = b;
    return COMPARE(left->state, right->state)               ?:
           COMPARE(right->threads.count, left->threads.count) ?:
                                                              COMPARE(left->threads.items[0], right->threads.items[0]);
}

static int by_size(const void *a, const void *b)
{
    const struct object_group *left = a, *right = b;
    return COMPARE(right->threads.count, left->threads.count) ?: COMPARE(left->address, right->address);
}

static void group_by_stack(struct dump_groups *groups)
{
    SCOPED(strings_deinit) struct strings keys = {0};
    SCOPED_BUFFER struct buffer key = {0};
    SCOPED_VEC dump_frames frames = {0};
    VEC_FOR_EACH (thread, &groups->dump->threads) {
        dump_groups_stack(groups, thread, &frames);
        key.length = 0;
        buffer_printf(&key, "%d", thread->waiting.state);
        VEC_FOR_EACH (frame, &frames)
            buffer_printf(&key, " %p:%u", (const void *)frame->frame.name, frame->line);
        size_t index = strings_intern(&keys, (const char *)key.bytes) - 1;
        if (index == groups->by_stack.count)
            VEC_PUSH(&groups->by_stack, (struct stack_group){.state = thread->waiting.state});
        VEC_PUSH(&groups->by_stack.items[index].threads, thread);
    }
    VEC_SORT(&groups->by_stack, by_state_and_size);
}

static void group_by_object(struct dump_groups *groups)
{
    SCOPED_MAP struct map waiters = {0}, indices = {0};
    VEC_FOR_EACH (thread, &groups->dump->threads)
        for (size_t i = 0; i < thread->waiting.object_count; i++)
            ++*map_upsert(&waiters, thread->waiting.objects[i], NULL);
    VEC_FOR_EACH (thread, &groups->dump->threads) {
        for (size_t i = 0; i < thread->waiting.object_count; i++) {
            uint64_t address = thread->waiting.objects[i];
            if (*map_upsert(&waiters, address, NULL) < 2)
                continue;
            bool added;
            uint64_t *index = map_upsert(&indices, address, &added);
            if (added) {
                *index = groups->by_object.count;
                VEC_PUSH(&groups->by_object, (struct object_group){.address = address});
            }
            VEC_PUSH(&groups->by_object.items[*index].threads, thread);
        }
    }
    VEC_SORT(&groups->by_object, by_size);
}

void dump_groups_init(struct dump_groups *groups, const struct dump *dump, bool raw)
{
    *groups = (struct dump_groups){.dump = dump, .view = view_create(dump->profile, &(struct query){.raw = raw})};
    group_by_stack(groups);
    group_by_object(groups);
}

void dump_groups_deinit(struct dump_groups *groups)
{
    VEC_FOR_EACH (group, &groups->by_stack)
        VEC_DEINIT(&group->threads);
    VEC_FOR_EACH (group, &groups->by_object)
        VEC_DEINIT(&group->threads);
    VEC_DEINIT(&groups->by_stack);
    VEC_DEINIT(&groups->by_object);
    view_destroy(groups->view);
}
