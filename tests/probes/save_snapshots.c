/*
 * save_snapshots PID >FILE: saves a few snapshots of a statically linked GHC program, with the info tables that they
 * point at, so that the recorder can be tested without a kernel or a compiler.
 */
#include "tests/unit/saved_snapshots.h"
#include "userspace/commands/command.h"
#include "userspace/recorder/sampling.h"
#include "userspace/sources/bpf/capture.h"
#include "userspace/system/units.h"

enum {
    SAMPLE_HZ = 20,
    MICROSECONDS = 600000
};

static struct error *take_records(pid_t pid, struct file_table *files, struct buffer *records)
{
    struct sampler *sampler;
    TRY(capture_create(&(struct capture_options){.target = &(struct target){.pids = {&pid, 1, 1}},
                                                 .programs = {.period_ns = NS_PER_SECOND / SAMPLE_HZ,
                                                              .stack_bytes = SAMPLER_DEFAULT_STACK_BYTES}},
                       files, &sampler));
    struct error *error = sampler->start(sampler);
    usleep(MICROSECONDS);
    sampler->stop(sampler);
    for (struct batch *batch; (batch = sampler->take(sampler)); sampler->recycle(sampler, batch))
        buffer_append(records, batch->records.bytes, batch->records.length);
    sampler->destroy(sampler);
    return error;
}

static struct error *save(pid_t pid)
{
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&(struct symbolizer_options){0}, &symbolizer));
    SCOPED(file_table_destroy_scoped) struct file_table *files = file_table_create(symbolizer, &command_warnings);
    SCOPED(space_deinit) struct space space;
    space_init(&space, pid, files);
    space_scan(&space);
    struct runtime runtime = space_find_runtime(&space, true);
    if (!runtime.file || runtime.file != space.mappings.items[0].file)
        return error_create(ERROR_FAILURE, "process %d is not a statically linked GHC program", pid);
    SCOPED_BUFFER struct buffer records = {0};
    TRY(take_records(pid, files, &records));

    struct saved_header header = {runtime.file->info.rts.layout, space.mappings.items[0].start,
                                  space.mappings.items[0].end, 0};
    SCOPED_VEC VEC(struct saved_table) tables = {0};
    SCOPED_MAP struct map seen = {0};
    for (size_t i = 0; i < records.length / sizeof(uint64_t); i++) {
        struct saved_table table = {.address = ((const uint64_t *)records.bytes)[i]};
        if (table.address + RTS_INFO_LAYOUT >= header.code_start && table.address < header.code_end &&
            table.address % 8 == 0 && !(*map_upsert(&seen, table.address, NULL))++ &&
            proc_read_memory(pid, table.address + RTS_INFO_LAYOUT, sizeof(table.bytes), table.bytes))
            VEC_PUSH(&tables, table);
    }
    header.table_count = tables.count;
    fwrite(&header, sizeof(header), 1, stdout);
    fwrite(tables.items, sizeof(*tables.items), tables.count, stdout);
    fwrite(records.bytes, 1, records.length, stdout);
    return NULL;
}

int main(int argc, char **argv)
{
    symbolizer_serve_if_child(argc, argv);
    return argc == 2 ? command_finish(save((pid_t)strtol(argv[1], NULL, 10))) : EXIT_USAGE;
}
