#include "tests/unit/unit.h"
#include "userspace/recording/wire.h"
#include "userspace/system/units.h"
#include "userspace/tools/daemon/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_BYTES = 64000,
    DAY = 24 * 3600,
};

static const uint8_t bytes[2 * MAX_BYTES];
static time_t clock_jump, time_passed; /* in seconds */
static unsigned deletions;

/* Stands in for libc's, so that a test can step the wall clock or let days pass. */
int clock_gettime(clockid_t clock,
                  struct timespec *now) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += time_passed + (clock == CLOCK_REALTIME ? clock_jump : 0);
    return result;
}

static void count_deletion(__attribute__((unused)) void *context, const char *message)
{
    deletions += strstr(message, "deleted /tmp/ghcprof-store-") && strstr(message, ".data");
}

static void open_store(struct store *store, const char *folder)
{
    static const struct warnings log = {count_deletion, NULL};
    assert_ok(store_open(store, folder, NS_PER_SECOND * 7 * DAY, MAX_BYTES, &log));
}

static void open_new_store(struct store *store, char *folder)
{
    clock_jump = time_passed = deletions = 0;
    assert_non_null(mkdtemp(folder));
    open_store(store, folder);
}

static size_t file_count(const struct store *store)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    return files.count;
}

static void add_file(struct store *store)
{
    assert_ok(store_write(store, bytes, 100, true));
}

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
    assert_true(files.count && total <= MAX_BYTES);
    assert_int_equal(total, store->other_bytes + store->file_bytes);
    assert_true(store->file_fd < 0 || newest == store->file_bytes);
    assert_int_equal(deletions, store->number - files.count);
    return total;
}

static void remove_store(struct store *store)
{
    SCOPED_VEC stored_files files = {0};
    store_list(store, &files);
    VEC_FOR_EACH (file, &files)
        unlinkat(store->directory_fd, file->name, 0);
    SCOPED_FD int folder_fd = dup(store->directory_fd);
    store_close(store);
    unlinkat(folder_fd, "lock", 0);
    unlinkat(folder_fd, "ages", 0);
    assert_int_equal(rmdir(store->directory), 0);
}

UNIT_TEST(no_write_takes_the_folder_past_its_size_and_the_oldest_files_go_first)
{
    char folder[] = "/tmp/ghcprof-store-XXXXXX";
    struct store store;
    uint64_t seed = 1, fullest = 0;
    open_new_store(&store, folder);
    for (int i = 0; i < 3000; i++) {
        size_t length = 1 + unit_random(&seed) % (unit_random(&seed) % 50 ? MAX_BYTES / 16 : sizeof(bytes));
        bool starts = store.file_fd < 0 || store_wants_new_file(&store);
        bool fits = (starts ? 0 : store.file_bytes) + length + sizeof(struct chunk_header) <= MAX_BYTES;
        struct error *error = store_write(&store, bytes, length, starts);
        if (fits)
            assert_ok(error);
        else
            assert_error(error, "raise max-size");
        uint64_t total = assert_within_the_limit(&store);
        if (store.file_bytes < MAX_BYTES / 8)
            fullest = MAX(fullest, total);
    }
    assert_true(fullest > MAX_BYTES * 9 / 10);
    remove_store(&store);
}

UNIT_TEST(files_age_as_time_passes_and_not_as_the_clock_jumps)
{
    char folder[] = "/tmp/ghcprof-store-XXXXXX";
    struct store store;
    open_new_store(&store, folder);
    add_file(&store);
    add_file(&store);
    clock_jump = 8L * DAY;
    time_passed = 6L * DAY;
    add_file(&store);
    store_close(&store);
    clock_jump = 80L * DAY;
    open_store(&store, folder);
    assert_int_equal(file_count(&store), 3);

    store_close(&store);
    clock_jump = -80L * DAY;
    time_passed = 8L * DAY;
    open_store(&store, folder);
    assert_int_equal(file_count(&store), 2);
    time_passed = 14L * DAY;
    add_file(&store);
    assert_int_equal(file_count(&store), 1);
    assert_int_equal(deletions, 3);
    remove_store(&store);
}

UNIT_TEST(ages_carry_over_a_reboot)
{
    char folder[] = "/tmp/ghcprof-store-XXXXXX";
    struct store store;
    open_new_store(&store, folder);
    add_file(&store);
    add_file(&store);
    store_close(&store);
    SCOPED_FREE char *path = xasprintf("%s/ages", folder);
    FILE *ages = fopen(path, "we");
    assert_non_null(ages);
    fprintf(ages, "1 %llu\n1 %llu\n2 0\n", NS_PER_SECOND * 100 * DAY, NS_PER_SECOND * 6 * DAY);
    fclose(ages);
    time_passed = 2L * DAY - (time_t)(boottime_ns() / NS_PER_SECOND);
    open_store(&store, folder);
    assert_int_equal(file_count(&store), 1);
    remove_store(&store);
}

UNIT_TEST(a_file_is_not_dated_before_its_samples_when_the_clock_steps_back)
{
    char folder[] = "/tmp/ghcprof-store-XXXXXX";
    struct store store;
    open_new_store(&store, folder);
    clock_jump = DAY;
    add_file(&store);
    clock_jump = 0;
    add_file(&store);
    SCOPED_VEC stored_files files = {0};
    store_list(&store, &files);
    struct stat status;
    assert_int_equal(fstatat(store.directory_fd, files.items[0].name, &status, 0), 0);
    assert_true((uint64_t)status.st_mtime > realtime_ns() / NS_PER_SECOND + DAY / 2);
    remove_store(&store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_write_takes_the_folder_past_its_size_and_the_oldest_files_go_first),
        cmocka_unit_test(files_age_as_time_passes_and_not_as_the_clock_jumps),
        cmocka_unit_test(ages_carry_over_a_reboot),
        cmocka_unit_test(a_file_is_not_dated_before_its_samples_when_the_clock_steps_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
