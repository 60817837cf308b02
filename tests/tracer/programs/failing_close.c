/* A file system that reports a failed write only as a shard is closed, as NFS does. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int close(int descriptor) {
    char link[64], path[4096] = "";
    sprintf(link, "/proc/self/fd/%d", descriptor);
    int fails = readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".shard");
    int result = syscall(SYS_close, descriptor);
    return fails ? (errno = EDQUOT, -1) : result;
}
