/* Counts the lines, words and bytes of every file in a directory tree, as `LC_ALL=C wc` does.
 *
 * Each directory and each file is a task in one group, and a large file is counted by a parallel loop.
 * Symbolic links inside the tree are not followed, so no link can make it loop. Needs POSIX. */
#define _FILE_OFFSET_BITS 64

#include <bobbin.h>

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] = "usage: wordcount [-a] [PATH...]\n"
                            "Counts the lines, words and bytes under each PATH (default: /usr/include).\n"
                            "A word lies between white space and has a printable character, as in GNU wc 9.1.\n"
                            "  -a  any byte but white space makes a word, as POSIX has it\n";

enum { BLOCK_BYTES = 64 * 1024, LARGE_FILE_BLOCKS = 4 };

/* ---- Counting ---- */

/* A neutral byte neither starts a word nor ends one. */
enum { NEUTRAL, SPACE, LETTER };
static unsigned char kind_of[UCHAR_MAX + 1];

/* The counts of a stretch of a file, with the kinds of its first and last bytes that are not neutral. */
typedef struct {
    uint64_t lines, words, bytes;
    unsigned char first, last;
} tally;

static tally count_bytes(const unsigned char *bytes, size_t size) {
    tally counts = {.bytes = size};
    for (size_t i = 0; i < size && counts.first == NEUTRAL; i++) counts.first = kind_of[bytes[i]];
    unsigned in_word = 0;
    for (size_t i = 0; i < size; i++) {
        /* No branches: they would be mispredicted at every word. */
        unsigned letter = kind_of[bytes[i]] == LETTER;
        counts.lines += bytes[i] == '\n';
        counts.words += letter & ~in_word;
        in_word = letter | (in_word & (kind_of[bytes[i]] == NEUTRAL));
    }
    if (counts.first != NEUTRAL) counts.last = in_word ? LETTER : SPACE;
    return counts;
}

static void append_tally(void *unused, void *left_tally, const void *right_tally) {
    tally *left = left_tally;
    const tally *right = right_tally;
    (void)unused;
    bool shared_word = left->last == LETTER && right->first == LETTER;
    left->lines += right->lines;
    left->words += right->words - shared_word;
    left->bytes += right->bytes;
    if (left->first == NEUTRAL) left->first = right->first;
    if (right->last != NEUTRAL) left->last = right->last;
}

/* Adds blocks `begin <= i < end` of a file to a tally, stopping where the file does. Returns 0 or an errno. */
static int count_blocks(void *descriptor, size_t begin, size_t end, void *counts) {
    unsigned char block[BLOCK_BYTES];
    for (uint64_t offset = (uint64_t)begin * BLOCK_BYTES; offset / BLOCK_BYTES < end;) {
        ssize_t size = pread(*(int *)descriptor, block, BLOCK_BYTES - offset % BLOCK_BYTES, (off_t)offset);
        if (size <= 0) return size < 0 ? errno : 0;
        tally more = count_bytes(block, (size_t)size);
        append_tally(NULL, counts, &more);
        offset += (uint64_t)size;
    }
    return 0;
}

/* ---- Walking ---- */

static bobbin_pool *pool;
static bobbin_group *walk;
static struct { _Atomic uint64_t files, lines, words, bytes; } total;

static int count_file(const char *path, off_t size) {
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0) return errno;
    tally counts = {0};
    size_t blocks = size / BLOCK_BYTES >= LARGE_FILE_BLOCKS ? (size_t)(size / BLOCK_BYTES) : 0;
    int code = 0;
    if (blocks) {
        bobbin_loop_options loop = {.grain = 1};
        code = bobbin_reduce(pool, blocks, &counts, sizeof counts, count_blocks, append_tally, &descriptor, &loop);
    }
    /* The rest is read to its end, since files in /proc and /sys do not know their size. */
    if (!code) code = count_blocks(&descriptor, blocks, SIZE_MAX, &counts);
    close(descriptor);
    if (code) return code;
    total.files++;
    total.lines += counts.lines;
    total.words += counts.words;
    total.bytes += counts.bytes;
    return 0;
}

static int report(const char *path, int code) {
    if (code) fprintf(stderr, "wordcount: %s: %s\n", path, code > 0 ? strerror(code) : bobbin_strerror(code));
    return code;
}

static int visit_entry(void *path);

static int post_entry(const char *directory, const char *name) {
    size_t length = strlen(directory);
    size_t size = length + strlen(name) + sizeof "/";
    char *path = malloc(size);
    if (!path) return ENOMEM;
    snprintf(path, size, "%s%s%s", directory, directory[length - 1] == '/' ? "" : "/", name);
    int code = bobbin_group_post(walk, visit_entry, path);
    if (code) free(path);
    return code;
}

static int list_directory(const char *path) {
    DIR *directory = opendir(path);
    if (!directory) return errno;
    int code = 0;
    while (!code) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            code = errno;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) code = post_entry(path, entry->d_name);
    }
    closedir(directory);
    return code;
}

static int visit(const char *path, bool named_by_user) {
    struct stat status;
    if ((named_by_user ? stat(path, &status) : lstat(path, &status)) != 0) return report(path, errno);
    if (S_ISDIR(status.st_mode)) return report(path, list_directory(path));
    if (S_ISREG(status.st_mode)) return report(path, count_file(path, status.st_size));
    if (named_by_user) fprintf(stderr, "wordcount: %s: Not a regular file or a directory\n", path);
    return named_by_user ? EINVAL : 0;
}

static int visit_entry(void *path) {
    int code = visit(path, false);
    free(path);
    return code;
}

int main(int argc, char **argv) {
    bool any_byte = false;
    for (int option; (option = getopt(argc, argv, "ah")) != -1; any_byte = true) {
        if (option == 'a') continue;
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : 2;
    }
    for (int byte = 0; byte <= UCHAR_MAX; byte++) {
        if (isspace(byte))
            kind_of[byte] = SPACE;
        else if (any_byte || isprint(byte))
            kind_of[byte] = LETTER;
    }

    if (report("cannot start", bobbin_pool_create(NULL, &pool))) return 1;
    bool failed = report("cannot start", bobbin_group_create(pool, 0, &walk)) != 0;
    if (!failed) {
        if (optind == argc) failed = visit("/usr/include", true) != 0;
        for (int i = optind; i < argc; i++) failed |= visit(argv[i], true) != 0;
        failed |= report("the totals are incomplete", bobbin_group_wait(walk)) != 0;
        printf("%" PRIu64 " lines, %" PRIu64 " words, %" PRIu64 " bytes in %" PRIu64 " files\n", total.lines,
               total.words, total.bytes, total.files);
        if (fflush(stdout) != 0) failed = report("standard output", errno) != 0;
    }
    bobbin_group_destroy(walk);
    bobbin_pool_destroy(pool);
    return failed;
}
