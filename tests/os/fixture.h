/* A temporary folder that stands in for the root of the file system. */
#ifndef BOBBIN_TESTS_OS_FIXTURE_H
#define BOBBIN_TESTS_OS_FIXTURE_H

#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char fixture_folder[256];

static inline int fixture_remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static inline void fixture_remove(void) {
    CHECK_OK(nftw(fixture_folder, fixture_remove_entry, 16, FTW_DEPTH | FTW_PHYS));
}

static inline const char *fixture_root(void) {
    if (!fixture_folder[0]) {
        const char *temporary = getenv("TMPDIR");
        snprintf(fixture_folder, sizeof fixture_folder, "%s/bobbin-XXXXXX", temporary ? temporary : "/tmp");
        CHECK(mkdtemp(fixture_folder));
        CHECK_OK(atexit(fixture_remove));
    }
    return fixture_folder;
}

/* Writes a file, and makes the folders above it. */
static inline void put_bytes(const char *name, const void *bytes, size_t size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", fixture_root(), name);
    for (char *slash = path + strlen(fixture_root()); (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        CHECK(mkdir(path, 0700) == 0 || errno == EEXIST);
        *slash = '/';
    }
    /* A new file each time: some file systems flush one that is truncated and rewritten. */
    unlink(path);
    int fd = creat(path, 0600);
    CHECK_EQ(write(fd, bytes, size), size);
    CHECK_OK(close(fd));
}

static inline void put(const char *name, const char *text) {
    put_bytes(name, text, strlen(text));
}

/* Puts the process in a cgroup v2 group, with the hierarchy mounted whole at /cg. */
static inline void join_v2(const char *membership) {
    put("/proc/self/cgroup", membership);
    put("/proc/self/mountinfo", "22 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
                                "30 22 0:26 / /cg rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw,nsdelegate\n");
}

#endif
