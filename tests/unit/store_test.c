#include "tests/unit/unit.h"
#include "userspace/system/units.h"
#include "userspace/tools/daemon/store.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_BYTES = 64000,
};

static uint64_t size_of(const struct store *store, const struct stored_file *file)
{
    struct stat status;
    assert_int_equal(fstatat(store->directory_fd, file->name, &status, 0), 0);
    return (uint64_t)status.st_size;
}

/* Gives the size of the folder. */
static uint64_t assert_within_the_limit(const struct store *store)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    uint64_t total = 0, newest = 0, number = store->number - files.count;
    VEC_FOR_EACH (file, &files) {
        assert_int_equal(file->number, ++number);
        newest = size_of(store, file);
        total += newest;
    }
    assert_true(files.count && (total <= MAX_BYTES || files.count == 1));
    assert_int_equal(total, store->other_bytes + store->file_bytes);
    assert_int_equal(newest, store->file_bytes);
    return total;
}

static void remove_store(struct store *store)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    VEC_FOR_EACH (file, &files)
        unlinkat(store->directory_fd, file->name, 0);
    unlinkat(store->directory_fd, "lock", 0);
    store_close(store);
    assert_int_equal(rmdir(store->directory), 0);
}

UNIT_TEST(no_write_takes_the_folder_past_its_size_and_the_oldest_files_go_first)
{
    static const uint8_t bytes[2 * MAX_BYTES];
    char folder[] = "/tmp/ghcprof-store-XXXXXX";
    struct store store;
    uint64_t seed = 1, fullest = 0;
    assert_non_null(mkdtemp(folder));
    assert_ok(store_open(&store, folder, 3600 * NS_PER_SECOND, MAX_BYTES));
    for (int i = 0; i < 3000; i++) {
        size_t length = 1 + unit_random(&seed) % (unit_random(&seed) % 50 ? MAX_BYTES / 16 : sizeof(bytes));
        assert_ok(store_write(&store, bytes, length, !i || store_wants_new_file(&store)));
        uint64_t total = assert_within_the_limit(&store);
        if (store.file_bytes < MAX_BYTES / 8)
            fullest = MAX(fullest, total);
    }
    assert_true(fullest > MAX_BYTES * 9 / 10);
    remove_store(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_write_takes_the_folder_past_its_size_and_the_oldest_files_go_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
