#include "base/text.h"
#include "tests/unit/unit.h"
#include "userspace/source/source.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#define ASSERT_LINES(bytes, expected) assert_lines(bytes, sizeof(bytes) - 1, expected)

static char folder[] = "/tmp/ghcprof-source-XXXXXX";
static struct invoker invoker;

static void assert_lines(const char *bytes, size_t length, const char *expected)
{
    struct source_text text;
    SCOPED_BUFFER struct buffer joined = {0};
    assert_ok(source_text_init(&text, (const uint8_t *)bytes, length, false));
    VEC_FOR_EACH (line, &text.lines)
        buffer_printf(&joined, "%s|", line->text);
    assert_string_equal(joined.length ? (char *)joined.bytes : "", expected);
    source_text_deinit(&text);
}

UNIT_TEST(every_way_of_saving_reads_alike)
{
    ASSERT_LINES("a\n\ncaf\xc3\xa9\n", "a||caf\xc3\xa9|");
    ASSERT_LINES("\xef\xbb\xbf"
                 "a\r\n\r\ncaf\xc3\xa9",
                 "a||caf\xc3\xa9|");
    ASSERT_LINES("a\r\rcaf\xe9\r", "a||caf\xc3\xa9|");
    ASSERT_LINES("\xce\xbb\n-- caf\xe9", "\xce\xbb|-- caf\xc3\xa9|");
    ASSERT_LINES("\xe9\tx\n\ty", "\xc3\xa9       x|        y|");
    ASSERT_LINES("\033[2J\0.", "?[2J?.|");
    ASSERT_LINES("\xff\xfe"
                 "a\0\n\0\xe9\0",
                 "a|\xc3\xa9|");
    ASSERT_LINES("", "");
}

UNIT_TEST(any_bytes_give_clean_lines)
{
    uint64_t seed = 5;
    for (int round = 0; round < 500; round++) {
        uint8_t bytes[200] = {'\n'};
        size_t newlines = 1;
        for (size_t i = 1; i < sizeof(bytes); i++) {
            bytes[i] = i + 1 == sizeof(bytes) ? '\n' : (uint8_t)(unit_random(&seed) >> 24);
            newlines += bytes[i] == '\n';
        }
        struct source_text text;
        assert_ok(source_text_init(&text, bytes, sizeof(bytes), true));
        assert_int_equal(text.lines.count, newlines);
        VEC_FOR_EACH (line, &text.lines) {
            SCOPED_FREE char *copy = xstrdup(line->text);
            assert_string_equal(text_clean(copy), line->text);
        }
        source_text_deinit(&text);
    }
}

UNIT_TEST(literate_commentary_is_marked)
{
    const char *bytes = "words\n> f = 1\n\\begin{code}\ng = 2\n\\end{code}\nmore\n";
    struct source_text text;
    assert_ok(source_text_init(&text, (const uint8_t *)bytes, strlen(bytes), true));
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(text.lines.items[i].prose, i != 1 && i != 3);
    source_text_deinit(&text);
}

static void put(const char *path, mode_t mode)
{
    SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT, mode);
    assert_true(write(fd, path, strlen(path)) > 0);
}

/* Each file holds its own name. `expected` is that, or part of the error. */
static void assert_read(struct source_file_options options, struct source_origin origin, const char *path,
                        const char *expected)
{
    options.invoker = &invoker;
    SCOPED(source_file_deinit) struct source_file file;
    struct error *error = source_read(&options, &origin, path, &file);
    if (error)
        assert_error(error, expected);
    else
        assert_string_equal(file.text.lines.items[0].text, expected);
}

UNIT_TEST(moved_files_are_found)
{
    struct source_origin origin = {.owner = getuid()};
    struct source_file_options none = {0}, named = {.directories = (const char *[]){"open"}, .directory_count = 1};
    struct source_file_options mapped = {.prefix_maps = (const char *[]){"/old/=open"}, .prefix_map_count = 1};
    assert_read(none, origin, "A.hs", "cannot find");
    assert_read(named, origin, "/build/src/A.hs", "open/A.hs");
    assert_read(named, origin, "src/Data/A.hs", "cannot find");
    assert_read(mapped, origin, "/old/A.hs", "open/A.hs");
    assert_read(mapped, origin, "/oldA.hs", "cannot find");
    assert_read(none, (struct source_origin){.root = folder, .directory = "/open"}, "./A.hs", "open/A.hs");
    SCOPED_FREE char *binary = xasprintf("%s/open/dist/build/program", folder);
    assert_read(none, (struct source_origin){.binary = binary}, "A.hs", "open/A.hs");
}

UNIT_TEST(a_stranger_cannot_name_private_files)
{
    struct source_origin stranger = {.owner = getuid() + 12345}, self = {.owner = getuid()};
    struct source_file_options none = {0}, named = {.directories = (const char *[]){"open"}, .directory_count = 1};
    assert_read(none, stranger, "open/A.hs", "open/A.hs");
    assert_read(none, self, "closed/B.hs", "closed/B.hs");
    assert_read(none, stranger, "closed/B.hs", "owner");
    assert_read(none, stranger, "open/Private.hs", "owner");
    assert_read(none, (struct source_origin){.root = "/nonexistent"}, "closed/B.hs", "owner");
    assert_read(named, stranger, "Private.hs", "open/Private.hs");
    assert_read(named, stranger, "Link.hs", "owner");
    assert_read(named, stranger, "../closed/B.hs", "owner");
    assert_read(none, self, "open/notes", "not the name of a source file");
    assert_read(none, self, "open/Notes.hs", "no source file");
    assert_read(none, self, "open/Pipe.hs", "not a regular file");
    assert_read(none, self, "open/Huge.hs", "larger than");
}

static int set_up(__attribute__((unused)) void **state)
{
    umask(022);
    invoker = (struct invoker){.uid = getuid(), .gid = getgid()};
    if (!mkdtemp(folder) || chmod(folder, 0755) || chdir(folder) || mkdir("open", 0755) || mkdir("closed", 0700))
        return -1;
    put("open/A.hs", 0644);
    put("open/Huge.hs", 0644);
    put("open/notes", 0644);
    put("open/Private.hs", 0600);
    put("closed/B.hs", 0644);
    return symlink("../closed/B.hs", "open/Link.hs") || symlink("notes", "open/Notes.hs") ||
           mkfifo("open/Pipe.hs", 0644) || truncate("open/Huge.hs", SOURCE_MAX_BYTES + 1);
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static int tear_down(__attribute__((unused)) void **state)
{
    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_reads_alike),      cmocka_unit_test(any_bytes_give_clean_lines),
        cmocka_unit_test(literate_commentary_is_marked),        cmocka_unit_test(moved_files_are_found),
        cmocka_unit_test(a_stranger_cannot_name_private_files),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
