/* Cgroups under version 1, version 2 and both, from the text that such machines have in /proc. */
#include "userspace/system/cgroups.h"

#include "tests/unit/unit.h"

static void assert_text(char *found, const char *expected)
{
    assert_string_equal(found, expected);
    free(found);
}

UNIT_TEST(a_folder_becomes_a_path_wherever_it_is_mounted)
{
    static const char unified[] = "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                                  "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    assert_text(cgroups_path_in_mounts("/sys/fs/cgroup/system.slice/", unified), "/system.slice");
    assert_text(cgroups_path_in_mounts("/sys/fs/cgroup/unified/a", unified), "/unified/a");
    assert_text(cgroups_path_in_mounts("/sys/fs/cgroup", unified), "/");
    assert_text(cgroups_path_in_mounts("system.slice//a.service", unified), "/system.slice/a.service");

    static const char old[] = "30 22 0:26 / /sys/fs/cgroup ro - tmpfs tmpfs ro\n"
                              "31 30 0:27 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,name=systemd\n"
                              "32 22 0:28 /docker/abc /my\\040groups rw - cgroup none rw,perf_event\n"
                              "broken - cgroup\n";
    assert_text(cgroups_path_in_mounts("/sys/fs/cgroup/systemd/system.slice", old), "/system.slice");
    assert_text(cgroups_path_in_mounts("/sys/fs/cgroup/system.slice", old), "/system.slice");
    assert_text(cgroups_path_in_mounts("/my groups/inner", old), "/docker/abc/inner");
    assert_text(cgroups_path_in_mounts("/my groups2", old), "/my groups2");
}

UNIT_TEST(a_process_is_labelled_by_the_hierarchy_that_names_it)
{
    assert_text(cgroups_choose_path("0::/system.slice/a:b.service\n"), "/system.slice/a:b.service");
    assert_text(cgroups_choose_path("2:memory:/big\n1:name=systemd:/a.service\n0::/b.service\n"), "/b.service");
    assert_text(cgroups_choose_path("2:cpu,cpuacct:/system.slice\n1:name=systemd:/a.service\n"), "/a.service");
    assert_text(cgroups_choose_path("3:cpuset:/left\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n0::/\n"),
                "/docker/abc");
    assert_text(cgroups_choose_path("1:memory:/\n0::/\n"), "/");
    assert_text(cgroups_choose_path(""), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_becomes_a_path_wherever_it_is_mounted),
        cmocka_unit_test(a_process_is_labelled_by_the_hierarchy_that_names_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
