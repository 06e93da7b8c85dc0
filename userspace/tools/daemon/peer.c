#include "userspace/tools/daemon/peer.h"

#include "base/scope.h"
#include "userspace/tools/daemon/address.h"

#include <string.h>

enum {
    /* The kernel may skip a row while other connections come and go. */
    SEARCHES = 3
};

struct socket_name {
    char text[40];
};

/* As /proc/net/tcp spells it, or tcp6, where a socket of version 6 may also hold an address of version 4. */
static struct socket_name spell(const struct address *address, bool version_6)
{
    struct socket_name name;
    const uint32_t *words = address->v6.sin6_addr.s6_addr32;
    if (address->any.sa_family == AF_INET6)
        snprintf(name.text, sizeof(name.text), "%08X%08X%08X%08X:%04X", words[0], words[1], words[2], words[3],
                 ntohs(address->v6.sin6_port));
    else
        snprintf(name.text, sizeof(name.text), "%s%08X:%04X", version_6 ? "0000000000000000FFFF0000" : "",
                 address->v4.sin_addr.s_addr, ntohs(address->v4.sin_port));
    return name;
}

static bool search(const struct address *theirs, const struct address *ours, bool version_6, uid_t *uid)
{
    char ends[96], row[256], user[16], inode[24];
    snprintf(ends, sizeof(ends), ": %s %s ", spell(theirs, version_6).text, spell(ours, version_6).text);
    SCOPED_FILE FILE *table = fopen(version_6 ? "/proc/self/net/tcp6" : "/proc/self/net/tcp", "re");
    while (table && fgets(row, sizeof(row), table)) {
        const char *found = strstr(row, ends);
        /* A socket that was closed lingers with no inode, and is then shown as root's, whoever made it. */
        if (found && sscanf(found + strlen(ends), "%*s %*s %*s %*s %15s %*s %23s", user, inode) == 2 &&
            strcmp(inode, "0") != 0) {
            *uid = (uid_t)strtoul(user, NULL, 10);
            return true;
        }
    }
    return false;
}

bool peer_find_user(int socket_fd, uid_t *uid)
{
    struct address ours = {0}, theirs = {0};
    if (getsockname(socket_fd, &ours.any, &(socklen_t){sizeof(ours)}) ||
        getpeername(socket_fd, &theirs.any, &(socklen_t){sizeof(theirs)}))
        return false;
    for (int i = 0; i < SEARCHES; i++)
        if (search(&theirs, &ours, false, uid) || search(&theirs, &ours, true, uid))
            return true;
    return false;
}
