#include "userspace/formats/html/build_rows.h"

static int row_of(struct page_build *build, enum build_table table, const char *name)
{
    if (!*name)
        return -1;
    bool added;
    uint32_t id = strings_intern(&build->names, name);
    uint64_t *index = map_upsert(&build->row_index, (uint64_t)table << 32 | id, &added);
    if (added) {
        *index = build->rows.count;
        VEC_PUSH(&build->rows, (struct page_build_row){table, strings_text(&build->names, id)});
    }
    return (int)*index;
}

int page_build_add(struct page_build *build, const struct profile *profile, const struct profile_sample *sample)
{
    if (!build_has_sample(profile, sample))
        return -1;
    struct page_build_work work;
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++)
        work.rows[table] = row_of(build, table, build_row_name(profile, sample, table, &build->text));
    bool added;
    uint64_t *index = map_upsert(&build->work_index, strings_hash(&work, sizeof(work)), &added);
    if (added) {
        *index = build->works.count;
        VEC_PUSH(&build->works, work);
    }
    return (int)*index;
}

void page_build_deinit(struct page_build *build)
{
    VEC_DEINIT(&build->rows);
    VEC_DEINIT(&build->works);
    strings_deinit(&build->names);
    map_deinit(&build->row_index);
    map_deinit(&build->work_index);
    buffer_deinit(&build->text);
}
