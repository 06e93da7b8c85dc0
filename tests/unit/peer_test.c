#include "base/memory.h"
#include "base/scope.h"
#include "tests/unit/unit.h"
#include "userspace/tools/daemon/address.h"
#include "userspace/tools/daemon/peer.h"

#include <poll.h>

/* The kernel shows a closed socket as root's, so anyone could pass for root by closing theirs. */
UNIT_TEST(a_peer_has_a_user_only_while_its_socket_is_open)
{
    SCOPED_FD int listener = -1;
    unsigned port;
    assert_ok(address_listen("0", &listener, &port));
    struct address address;
    SCOPED_FREE char *text = xasprintf("%u", port);
    assert_ok(address_parse(text, &address));
    int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(connect(client, &address.any, sizeof(address.v4)), 0);
    assert_int_equal(poll(&(struct pollfd){listener, POLLIN, 0}, 1, 10000), 1);
    SCOPED_FD int accepted = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    uid_t uid = 12345;
    assert_true(peer_find_user(accepted, &uid));
    assert_int_equal(uid, geteuid());
    close(client);
    assert_false(peer_find_user(accepted, &uid));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_peer_has_a_user_only_while_its_socket_is_open)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
