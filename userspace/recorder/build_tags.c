#include "userspace/recorder/build_tags.h"

#include "userspace/compiler/library.h"
#include "userspace/compiler/system_tools.h"
#include "userspace/model/build_keys.h"
#include "userspace/recorder/recorded_process.h"

enum {
    MAX_TOOL_DEPTH = 4 /* ghc runs gcc, which runs collect2, which runs ld */
};

static void teach_sampler(struct recorder *recorder, struct mapped_file *library)
{
    if (!recorder->sampler->teach || (*map_upsert(&recorder->work_reader->taught_libraries, library->serial, NULL))++ ||
        !file_table_read(recorder->processes.files, library))
        return;
    SCOPED_VEC address_list constructors = {0};
    ghc_library_constructors(library, &constructors);
    if (constructors.count && file_table_confirm(recorder->processes.files, library))
        recorder->sampler->teach(recorder->sampler, constructors.items, constructors.count);
}

bool build_tags_is_compiler(struct recorder *recorder, struct process *process)
{
    struct recorded_process *recorded = recorded_process_of(process);
    if (recorder->without_build_tags || recorded->compiler_sought_at == process->examined_changes)
        return recorded->compiler;
    recorded->compiler_sought_at = process->examined_changes;
    struct mapped_file *library = ghc_library_of(process);
    if (!library && !ghc_library_is_expected(process))
        return recorded->compiler;
    recorded->compiler = recorded->compiler ?: xcalloc(1, sizeof(*recorded->compiler));
    if (!recorder->work_reader) {
        recorder->work_reader = xmalloc(sizeof(*recorder->work_reader));
        work_reader_init(recorder->work_reader);
    }
    if (library)
        teach_sampler(recorder, library);
    return true;
}

static struct compiler_run *compiler_above(struct recorder *recorder, const struct process *process)
{
    for (int depth = 0; depth < MAX_TOOL_DEPTH; depth++) {
        process = processes_find(&recorder->processes, process->parent_pid);
        if (!process)
            break;
        if (process->recorded && process->recorded->compiler)
            return process->recorded->compiler;
    }
    return NULL;
}

void build_tags_add(struct recorder *recorder, struct walked_snapshot *walked)
{
    if (!recorder->work_reader)
        return;
    struct process *process = walked->process;
    struct tags *tags = &walked->sample.tags;
    struct compiler_run *run = recorded_process_of(process)->compiler;
    if (run) {
        const struct compiled_work *work =
            work_read(recorder->work_reader, run, process, walked->snapshot, walked->stack);
        if (work)
            work_add_tags(work, tags);
        return;
    }
    run = compiler_above(recorder, process);
    const char *command_line = process->details ? process->details->command_line : process->name ?: "";
    const char *phase = run ? system_tools_phase(command_line) : NULL, *package, *module;
    if (!phase)
        return;
    system_tools_read(run, command_line, &package, &module);
    tags_add(tags, TAG_COMPILED_PACKAGE, package);
    tags_add(tags, TAG_COMPILED_MODULE, module);
    tags_add(tags, TAG_PHASE, phase);
}
