/*
 * Shows the live tests what the closure reader finds in an idle, statically linked process.
 *   closure_probe PID ADDRESS...
 * A line for each: TYPE BYTES UNREADABLE, of which the last counts the objects that it reaches and that make no sense,
 * and then the descriptions of the constructors that it reaches.
 */
#include "symbolize/symbolizer.h"
#include "userspace/commands/command.h"
#include "userspace/heap/pointers.h"

#include <fcntl.h>
#include <inttypes.h>

struct heap_walk {
    struct map seen;
    VEC(uint64_t) waiting;
};

static void add_object(void *context, uint64_t pointer)
{
    struct heap_walk *walk = context;
    bool added;
    map_upsert(&walk->seen, closure_untagged(pointer), &added);
    if (added)
        VEC_PUSH(&walk->waiting, pointer);
}

static void print_object(struct remote *remote, uint64_t root)
{
    struct heap_walk walk = {0};
    struct closure closure;
    SCOPED_BUFFER struct buffer names = {0};
    size_t unreadable = 0;
    for (add_object(&walk, root); walk.waiting.count;) {
        uint64_t object = walk.waiting.items[--walk.waiting.count];
        char description[CLOSURE_DESCRIPTION_BYTES];
        if (!closure_read(remote, object, &closure) ||
            !pointers_each(remote, &closure, (struct pointer_visitor){.visit = add_object, .context = &walk}))
            unreadable++;
        else if (closure_is_constructor(closure.type) && closure_constructor(remote, object, description))
            buffer_printf(&names, " %s", description);
    }
    if (closure_read(remote, root, &closure))
        printf("%u %" PRIu64 " %zu%s", closure.type, closure.bytes, unreadable, names.bytes ? (char *)names.bytes : "");
    putchar('\n');
    map_deinit(&walk.seen);
    VEC_DEINIT(&walk.waiting);
}

static struct error *probe(const char *pid, char **addresses)
{
    SCOPED_FREE char *path = xasprintf("/proc/%s/exe", pid);
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&(struct symbolizer_options){.warnings = command_warnings}, &symbolizer));
    uint32_t file;
    struct file_info info;
    TRY(symbolizer_open(symbolizer, fd, path, -1, &file, &info));
    SCOPED(remote_deinit)
    struct remote remote = {.memory = proc_memory_reader((pid_t)strtol(pid, NULL, 10)),
                            .layout = info.rts.layout,
                            .threaded = info.rts.threaded};
    for (; *addresses; addresses++)
        print_object(&remote, strtoull(*addresses, NULL, 0));
    return NULL;
}

int main(int argc, char **argv)
{
    symbolizer_serve_if_child(argc, argv);
    return argc < 3 ? EXIT_USAGE : command_finish(probe(argv[1], argv + 2));
}
