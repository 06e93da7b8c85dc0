#include "userspace/formats/json.h"
#include "userspace/tools/dump/groups.h"

#include <inttypes.h>

enum {
    MAX_THREADS_DETAILED = 8,
    NAME_COLUMNS = 56,
    LINE_COLUMNS = 100,
};

static void print_count(size_t count, FILE *out)
{
    fprintf(out, "%s thread%s", units_count(count).text, count == 1 ? "" : "s");
}

/* "4, 7-12", from the thread at `first` on. */
static void print_ids(const thread_list *threads, size_t first, FILE *out)
{
    int column = 0;
    for (size_t i = first, last; i < threads->count; i = last + 1) {
        for (last = i; last + 1 < threads->count && threads->items[last + 1]->id == threads->items[last]->id + 1;)
            last++;
        bool wraps = column > LINE_COLUMNS - 30;
        column = (wraps ? 0 : column) + fprintf(out, "%s%u",
                                                i == first ? ""
                                                : wraps    ? ",\n    "
                                                           : ", ",
                                                threads->items[i]->id);
        if (last > i)
            column += fprintf(out, "-%u", threads->items[last]->id);
    }
    fputc('\n', out);
}

static void print_thread(const struct dump *dump, const struct dump_thread *thread, FILE *out)
{
    const struct waiting *waiting = &thread->waiting;
    const char *label = profile_label(dump->profile, dump_sample(dump, thread));
    fprintf(out, "  thread %u", thread->id);
    if (*label)
        fprintf(out, " \"%s\"", label);
    fprintf(out, ", capability %u", thread->capability);
    if (thread->os_thread)
        fprintf(out, ", OS thread %d", thread->os_thread);
    if (thread->allocated_bytes >= 0)
        fprintf(out, ", allocated %s", units_bytes((uint64_t)thread->allocated_bytes).text);
    for (size_t i = 0; i < waiting->object_count; i++)
        fprintf(out, ", %s 0x%" PRIx64, state_words[waiting->state].object, waiting->objects[i]);
    if (waiting->fd >= 0)
        fprintf(out, ", descriptor %d", waiting->fd);
    if (waiting->other_thread)
        fprintf(out, ", %s thread %u",
                waiting->state == STATE_THROW_TO ? "to"
                : waiting->state == STATE_MVAR   ? "held by"
                                                 : "under evaluation by",
                waiting->other_thread);
    fputc('\n', out);
}

static void print_group(const struct dump_groups *groups, const struct stack_group *group, FILE *out)
{
    fputc('\n', out);
    print_count(group->threads.count, out);
    fprintf(out, " %s\n", state_words[group->state].phrase);
    for (size_t i = 0; i < MIN(group->threads.count, MAX_THREADS_DETAILED); i++)
        print_thread(groups->dump, group->threads.items[i], out);
    if (group->threads.count > MAX_THREADS_DETAILED) {
        fputs("  and ", out);
        print_ids(&group->threads, MAX_THREADS_DETAILED, out);
    }
    SCOPED_VEC dump_frames frames = {0};
    dump_groups_stack(groups, group->threads.items[0], &frames);
    VEC_FOR_EACH (frame, &frames) {
        if (frame->line)
            fprintf(out, "      %-*s %s:%u\n", NAME_COLUMNS, frame->frame.name, frame->file, frame->line);
        else
            fprintf(out, "      %s\n", frame->frame.name);
    }
}

void dump_print_text(const struct dump_groups *groups, FILE *out)
{
    const struct dump *dump = groups->dump;
    const struct recording_process *process = &dump->profile->processes.items[0];
    fprintf(out, "%s (pid %u, GHC %s): ", process->name, process->pid,
            *process->ghc_version ? process->ghc_version : "of unknown version");
    print_count(dump->threads.count, out);
    fprintf(out, "; paused for %s\n", units_duration(dump->longest_pause_ns).text);
    VEC_FOR_EACH (group, &groups->by_stack)
        print_group(groups, group, out);
    if (groups->by_object.count)
        fputs("\nWaiting on the same object\n", out);
    VEC_FOR_EACH (group, &groups->by_object) {
        fprintf(out, "  %s 0x%" PRIx64 ": threads ", state_words[group->threads.items[0]->waiting.state].object,
                group->address);
        print_ids(&group->threads, 0, out);
    }
}

static json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

static json_t *json_ids(const thread_list *threads)
{
    json_t *ids = json_array();
    VEC_FOR_EACH (thread, threads)
        json_array_append_new(ids, json_count((*thread)->id));
    return ids;
}

static json_t *json_thread(const struct dump *dump, const struct dump_thread *thread, size_t group)
{
    const struct waiting *waiting = &thread->waiting;
    json_t *objects = json_array();
    for (size_t i = 0; i < waiting->object_count; i++)
        json_array_append_new(objects, json_address(waiting->objects[i]));
    return json_pack("{s:o, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "id", json_count(thread->id), "label",
                     json_known_text(profile_label(dump->profile, dump_sample(dump, thread))), "state",
                     state_words[waiting->state].key, "capability", json_count(thread->capability), "os_thread",
                     json_if(thread->os_thread, json_integer(thread->os_thread)), "allocated_bytes",
                     json_if(thread->allocated_bytes >= 0, json_integer(thread->allocated_bytes)), "objects", objects,
                     "descriptor", json_if(waiting->fd >= 0, json_integer(waiting->fd)), "other_thread",
                     json_if(waiting->other_thread, json_count(waiting->other_thread)), "group", json_count(group));
}

static json_t *json_group(const struct dump_groups *groups, const struct stack_group *group)
{
    SCOPED_VEC dump_frames frames = {0};
    dump_groups_stack(groups, group->threads.items[0], &frames);
    json_t *stack = json_array();
    VEC_FOR_EACH (frame, &frames) {
        frame->frame.file = frame->file;
        frame->frame.line = frame->line;
        json_array_append_new(stack, json_frame(&frame->frame));
    }
    return json_pack("{s:s, s:o, s:b, s:o}", "state", state_words[group->state].key, "threads",
                     json_ids(&group->threads), "complete",
                     dump_sample(groups->dump, group->threads.items[0])->walk_end == WALK_COMPLETE, "stack", stack);
}

struct error *dump_print_json(const struct dump_groups *groups, FILE *out)
{
    const struct dump *dump = groups->dump;
    json_t *threads = json_array(), *stacks = json_array(), *objects = json_array();
    SCOPED_FREE size_t *group_of = xcalloc(dump->threads.count, sizeof(*group_of));
    VEC_FOR_EACH (group, &groups->by_stack) {
        VEC_FOR_EACH (thread, &group->threads)
            group_of[*thread - dump->threads.items] = json_array_size(stacks);
        json_array_append_new(stacks, json_group(groups, group));
    }
    for (size_t i = 0; i < dump->threads.count; i++)
        json_array_append_new(threads, json_thread(dump, &dump->threads.items[i], group_of[i]));
    VEC_FOR_EACH (group, &groups->by_object)
        json_array_append_new(objects, json_pack("{s:s, s:o, s:o}", "kind",
                                                 state_words[group->threads.items[0]->waiting.state].object, "address",
                                                 json_address(group->address), "threads", json_ids(&group->threads)));
    const struct recording_process *process = &dump->profile->processes.items[0];
    return json_print(json_pack("{s:i, s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "schema", REPORT_JSON_SCHEMA, "pid",
                                json_count(process->pid), "name", process->name, "ghc_version",
                                json_known_text(process->ghc_version), "pauses", json_count(dump->pauses),
                                "longest_pause_seconds", json_seconds(dump->longest_pause_ns), "threads", threads,
                                "groups", stacks, "shared_objects", objects),
                      out);
}
