/* Finds the process's CPU quota.
 *
 * /proc/self/cgroup names the process's group within a hierarchy, and /proc/self/mountinfo says which part of that
 * hierarchy is mounted where; both are relative to the cgroup namespace. Every ancestor's quota binds too, so the
 * search climbs from the group to the mount point. Whatever is missing or malformed counts as no quota. */
#include "base/compiler.h"
#include "os/linux.h"

#if OS_LINUX
#include <limits.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *prefix;
    int version; /* of the hierarchy that has the cpu controller; 0 until one is found */
    char group[PATH_MAX];
    char path[PATH_MAX]; /* the file to read next */
    unsigned cpus;
} cgroup_search;

static bool cgroup_lists_cpu(char *list) {
    while (list)
        if (strcmp(strsep(&list, ","), "cpu") == 0) return true;
    return false;
}

/* A line is "id:controllers:group". A controller that a v1 hierarchy has is absent from v2. */
static void cgroup_visit_membership(char *line, void *arg) {
    cgroup_search *search = arg;
    const char *id = strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line || line[0] != '/' || strlen(line) >= sizeof search->group || search->version == 1) return;
    if (strcmp(id, "0") == 0 && controllers[0] == '\0')
        search->version = 2;
    else if (cgroup_lists_cpu(controllers))
        search->version = 1;
    else
        return;
    memcpy(search->group, line, strlen(line) + 1);
}

/* Takes a word off *text. Returns 0 unless it is a decimal number that fits, as "max" and "-1" are not. */
static uint64_t cgroup_take_number(char **text) {
    const char *word = strsep(text, " \n");
    uint64_t number = 0;
    for (; word && *word; word++) {
        if (*word < '0' || *word > '9' || number > (UINT64_MAX - 9) / 10) return 0;
        number = number * 10 + (uint64_t)(*word - '0');
    }
    return number;
}

/* Reads up to two numbers from a file in the folder that the first `length` bytes of the path name. */
static void cgroup_read_numbers(cgroup_search *search, size_t length, const char *file, uint64_t numbers[2]) {
    char text[64];
    char *rest = text;
    if (length + strlen(file) >= sizeof search->path) return;
    memcpy(search->path + length, file, strlen(file) + 1);
    if (!bobbin__os_read_text(search->path, text, sizeof text)) return;
    numbers[0] = cgroup_take_number(&rest);
    numbers[1] = cgroup_take_number(&rest);
}

static void cgroup_apply_quota(cgroup_search *search, size_t length) {
    uint64_t numbers[2] = {0, 0};
    cgroup_read_numbers(search, length, search->version == 2 ? "/cpu.max" : "/cpu.cfs_quota_us", numbers);
    uint64_t quota = numbers[0];
    uint64_t period = numbers[1];
    if (quota > 0 && search->version == 1) {
        numbers[0] = 0;
        cgroup_read_numbers(search, length, "/cpu.cfs_period_us", numbers);
        period = numbers[0];
    }
    if (quota > 0 && period > 0) search->cpus = (unsigned)MIN_OF(search->cpus, (quota - 1) / period + 1);
}

/* mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits. */
static char *cgroup_unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

/* The way from a mount's root down to the group: "" or "/a/b". NULL if the mount does not show the group, as when the
 * group lies outside the namespace and so starts with "/..". */
static const char *cgroup_below(const char *root, const char *group) {
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(root, group, length) != 0) return NULL;
    const char *rest = group + length;
    if (rest[0] == '\0' || strcmp(rest, "/") == 0) return "";
    if (rest[0] != '/' || strcmp(rest, "/..") == 0 || strncmp(rest, "/../", 4) == 0) return NULL;
    return rest;
}

static void cgroup_climb(cgroup_search *search, const char *mount_point, const char *below) {
    int written = snprintf(search->path, sizeof search->path, "%s%s%s", search->prefix, mount_point, below);
    if (written < 0 || (size_t)written >= sizeof search->path) return;
    size_t top = (size_t)written - strlen(below);
    for (size_t depth = strlen(below) + 1; depth-- > 0;)
        if (below[depth] == '/' || below[depth] == '\0') cgroup_apply_quota(search, top + depth);
}

/* A line is "id parent device root mount-point options [tags...] - type source super-options". */
static void cgroup_visit_mount(char *line, void *arg) {
    cgroup_search *search = arg;
    char *tail = strstr(line, " - ");
    if (!tail) return;
    *tail = '\0';
    tail += strlen(" - ");
    if (strcmp(strsep(&tail, " "), search->version == 2 ? "cgroup2" : "cgroup") != 0) return;
    strsep(&tail, " ");
    if (search->version == 1 && !cgroup_lists_cpu(tail)) return;

    for (int field = 0; field < 3; field++) strsep(&line, " ");
    char *root = strsep(&line, " ");
    char *mount_point = strsep(&line, " ");
    if (!root || !mount_point) return;
    const char *below = cgroup_below(cgroup_unescape(root), search->group);
    if (below) cgroup_climb(search, cgroup_unescape(mount_point), below);
}

static void cgroup_visit_file(cgroup_search *search, const char *file, void (*visit)(char *line, void *arg)) {
    int written = snprintf(search->path, sizeof search->path, "%s/proc/self/%s", search->prefix, file);
    if (written > 0 && (size_t)written < sizeof search->path) bobbin__os_each_line(search->path, visit, search);
}

unsigned bobbin__os_cgroup_cpus(const char *prefix) {
    cgroup_search search = {.prefix = prefix, .cpus = UINT_MAX};
    cgroup_visit_file(&search, "cgroup", cgroup_visit_membership);
    if (search.version != 0) cgroup_visit_file(&search, "mountinfo", cgroup_visit_mount);
    return search.cpus;
}
#endif
