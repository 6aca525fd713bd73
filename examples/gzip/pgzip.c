/* Compresses a file, or standard input, to standard output in the gzip format, on every core.
 *
 *     pgzip [-1..-9] [FILE] > FILE.gz
 *
 * A pipeline reads blocks, deflates several at once, and writes them in order. Each block is primed with the end of
 * the one before, and ends on a byte boundary, so together they are one stream that is hardly larger than gzip's. */
#define ZLIB_CONST
#include <bobbin.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    BLOCK_SIZE = 128 * 1024,
    WINDOW_SIZE = 1 << MAX_WBITS,
    PACKED_SIZE = BLOCK_SIZE + BLOCK_SIZE / 8, /* ample for input that does not shrink */
    BLOCKS_PER_CPU = 4,
    PROGRESS_STEP = 8 * BLOCK_SIZE
};

/* What a stage fails with. */
enum { CANNOT_READ = 1, CANNOT_DEFLATE, CANNOT_WRITE };

typedef struct {
    z_stream stream;
    size_t history_size, plain_size, packed_size;
    uLong crc;
    unsigned char history[WINDOW_SIZE], plain[BLOCK_SIZE], packed[PACKED_SIZE];
} block;

typedef struct {
    int level;
    /* Blocks leave the pipeline in order and at most `ring_size` are in it, so the next in the ring is always free. */
    block *ring;
    size_t ring_size;

    FILE *input;
    size_t next;
    const block *previous;
    int read_errno;

    uint64_t input_size; /* 0 if unknown */
    uint64_t done;
    uLong crc;
    int write_errno;
    bool show_progress;
} compressor;

static int read_block(void *arg, void **item) {
    compressor *self = arg;
    block *next = &self->ring[self->next];
    self->next = (self->next + 1) % self->ring_size;
    next->plain_size = feof(self->input) ? 0 : fread(next->plain, 1, BLOCK_SIZE, self->input);
    if (ferror(self->input)) {
        self->read_errno = errno;
        return CANNOT_READ;
    }
    if (next->plain_size == 0) return 0;
    if (self->previous) {
        next->history_size = WINDOW_SIZE;
        memcpy(next->history, self->previous->plain + BLOCK_SIZE - WINDOW_SIZE, WINDOW_SIZE);
    }
    self->previous = *item = next;
    return 0;
}

static int deflate_block(void *arg, void **item) {
    const compressor *self = arg;
    block *current = *item;
    z_stream *stream = &current->stream;
    int status = stream->state ? deflateReset(stream)
                               : deflateInit2(stream, self->level, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
    if (status != Z_OK) return status == Z_MEM_ERROR ? BOBBIN_NO_MEMORY : CANNOT_DEFLATE;
    if (deflateSetDictionary(stream, current->history, (uInt)current->history_size) != Z_OK) return CANNOT_DEFLATE;
    stream->next_in = current->plain;
    stream->avail_in = (uInt)current->plain_size;
    stream->next_out = current->packed;
    stream->avail_out = PACKED_SIZE;
    if (deflate(stream, Z_SYNC_FLUSH) != Z_OK || stream->avail_out == 0) return CANNOT_DEFLATE;
    current->packed_size = PACKED_SIZE - stream->avail_out;
    current->crc = crc32(0, current->plain, (uInt)current->plain_size);
    return 0;
}

static int write_bytes(compressor *self, const void *bytes, size_t size) {
    if (fwrite(bytes, 1, size, stdout) == size) return 0;
    self->write_errno = errno;
    return CANNOT_WRITE;
}

static void print_progress(const compressor *self) {
    fprintf(stderr, "\r%.1f MiB", (double)self->done / (1 << 20));
    if (self->done <= self->input_size && self->input_size != 0)
        fprintf(stderr, " (%d%%)", (int)(100 * self->done / self->input_size));
}

static int write_block(void *arg, void **item) {
    compressor *self = arg;
    const block *current = *item;
    int code = write_bytes(self, current->packed, current->packed_size);
    if (code) return code;
    self->crc = crc32_combine(self->crc, current->crc, (z_off_t)current->plain_size);
    self->done += current->plain_size;
    if (self->show_progress && self->done % PROGRESS_STEP == 0) print_progress(self);
    return 0;
}

static int write_stream(compressor *self, bobbin_pool *pool) {
    static const unsigned char header[10] = {0x1f, 0x8b, Z_DEFLATED, [9] = 3 /* Unix */};
    const bobbin_stage stages[] = {{.fn = read_block, .arg = self},
                                   {.fn = deflate_block, .arg = self, .parallel = true},
                                   {.fn = write_block, .arg = self}};
    int code = write_bytes(self, header, sizeof header);
    if (!code) code = bobbin_pipeline(pool, stages, 3, &(bobbin_pipeline_options){.in_flight = self->ring_size});
    if (code) return code;

    unsigned char trailer[10] = {3, 0}; /* an empty last block, and then the checksum and the length */
    for (int i = 0; i < 4; i++) {
        trailer[2 + i] = (unsigned char)(self->crc >> 8 * i);
        trailer[6 + i] = (unsigned char)(self->done >> 8 * i);
    }
    code = write_bytes(self, trailer, sizeof trailer);
    if (code || fclose(stdout) == 0) return code;
    self->write_errno = errno;
    return CANNOT_WRITE;
}

static int compress_input(compressor *self) {
    bobbin_pool *pool;
    int code = bobbin_pool_create(&(bobbin_pool_options){.name = "pgzip"}, &pool);
    if (code) return code;
    bobbin_stats stats;
    bobbin_pool_stats(pool, &stats);
    self->ring_size = (size_t)BLOCKS_PER_CPU * stats.cpus;
    self->ring = calloc(self->ring_size, sizeof *self->ring);
    code = self->ring ? write_stream(self, pool) : BOBBIN_NO_MEMORY;
    for (size_t i = 0; self->ring && i < self->ring_size; i++) deflateEnd(&self->ring[i].stream);
    free(self->ring);
    bobbin_pool_destroy(pool);
    return code;
}

static int complain(const char *subject, const char *reason) {
    fprintf(stderr, "pgzip: %s: %s\n", subject, reason);
    return EXIT_FAILURE;
}

static int compress_file(const char *name, FILE *input, int level) {
    compressor self = {.level = level, .input = input, .show_progress = isatty(STDERR_FILENO)};
    struct stat in, out;
    if (fstat(fileno(input), &in) == 0 && S_ISREG(in.st_mode)) {
        if (fstat(STDOUT_FILENO, &out) == 0 && in.st_dev == out.st_dev && in.st_ino == out.st_ino)
            return complain(name, "the input is also the output");
        self.input_size = (uint64_t)in.st_size;
    }
    int code = compress_input(&self);
    if (self.show_progress) {
        print_progress(&self);
        fputc('\n', stderr);
    }
    if (code == CANNOT_READ) return complain(name, strerror(self.read_errno));
    if (code == CANNOT_WRITE) return complain("standard output", strerror(self.write_errno));
    if (code) return complain(name, code == CANNOT_DEFLATE ? "zlib failed" : bobbin_strerror(code));
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    int level = Z_DEFAULT_COMPRESSION;
    int option;
    while ((option = getopt(argc, argv, "123456789")) >= '1' && option <= '9') level = option - '0';
    if (option != -1 || argc - optind > 1) {
        fputs("usage: pgzip [-1..-9] [FILE] > FILE.gz\n", stderr);
        return 2;
    }
    if (isatty(STDOUT_FILENO)) return complain("standard output", "is a terminal; redirect it to a file");
    if (optind == argc || strcmp(argv[optind], "-") == 0) return compress_file("standard input", stdin, level);
    FILE *input = fopen(argv[optind], "rb");
    if (!input) return complain(argv[optind], strerror(errno));
    int status = compress_file(argv[optind], input, level);
    fclose(input);
    return status;
}
