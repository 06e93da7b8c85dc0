#include "userspace/tools/daemon/token.h"

#include "userspace/tools/daemon/config_file.h"
#include "userspace/tools/daemon/folder.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/stat.h>

struct error *token_of_store(const struct store *store, char **token)
{
    SCOPED_FREE char *path = xasprintf("%s/" TOKEN_FILE_NAME, store->directory);
    struct stat status;
    if (!lstat(path, &status) && S_ISREG(status.st_mode) && status.st_size && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return config_file_read_secret(path, token);
    uint8_t random[16];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_from_errno(errno, "cannot make a token");
    SCOPED_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < sizeof(random); i++)
        buffer_printf(&text, "%02x", random[i]);
    buffer_printf(&text, "\n");
    if (!folder_write_file(store->directory_fd, TOKEN_FILE_NAME, text.bytes, text.length))
        return error_from_errno(errno, "cannot write %s", path);
    *token = xstrndup((const char *)text.bytes, text.length - 1);
    return NULL;
}

bool token_matches(const char *token, const char *guess)
{
    if (!token || !guess)
        return false;
    size_t length = strlen(token), guess_length = strlen(guess), difference = length ^ guess_length;
    for (size_t i = 0; i < guess_length; i++)
        difference |= (unsigned char)(guess[i] ^ token[i % length]);
    return !difference;
}
