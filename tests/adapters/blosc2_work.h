/* Compressing and decompressing a chunk, for the test and the benchmark. */
#ifndef BOBBIN_TESTS_ADAPTERS_BLOSC2_WORK_H
#define BOBBIN_TESTS_ADAPTERS_BLOSC2_WORK_H

#include "algo_support.h"

#include <bobbin/blosc2.h>

typedef struct {
    blosc2_context *packer, *unpacker;
    int32_t size, packed_size;
    uint32_t *plain, *packed, *restored;
} chunk;

/* Starts Blosc, with whichever threads were chosen before. */
static inline chunk chunk_open(int32_t size, int16_t threads, uint8_t filter) {
    blosc2_init();
    blosc2_cparams packing = BLOSC2_CPARAMS_DEFAULTS;
    blosc2_dparams unpacking = BLOSC2_DPARAMS_DEFAULTS;
    packing.nthreads = unpacking.nthreads = threads;
    packing.typesize = sizeof(uint32_t);
    packing.blocksize = 65536;
    packing.filters[0] = filter;
    chunk self = {.packer = blosc2_create_cctx(packing), .unpacker = blosc2_create_dctx(unpacking), .size = size};
    CHECK(self.packer && self.unpacker);
    self.plain = zeroed(size, 1);
    self.packed = zeroed((size_t)size + BLOSC2_MAX_OVERHEAD, 1);
    self.restored = zeroed(size, 1);
    uint64_t seed = 8;
    for (uint32_t i = 0; i < size / sizeof(uint32_t); i++) self.plain[i] = i / 4 + (uint32_t)random_below(&seed, 4);
    return self;
}

static inline void chunk_pack(chunk *self) {
    self->packed_size =
        blosc2_compress_ctx(self->packer, self->plain, self->size, self->packed, self->size + BLOSC2_MAX_OVERHEAD);
    CHECK(self->packed_size > 0 && self->packed_size < self->size);
}

static inline void chunk_unpack(chunk *self) {
    CHECK_EQ(blosc2_decompress_ctx(self->unpacker, self->packed, self->packed_size, self->restored, self->size),
             self->size);
}

/* Checks the round trip, and stops Blosc. */
static inline void chunk_close(chunk *self) {
    CHECK_OK(memcmp(self->restored, self->plain, self->size));
    blosc2_free_ctx(self->packer);
    blosc2_free_ctx(self->unpacker);
    blosc2_destroy();
    free(self->plain);
    free(self->packed);
    free(self->restored);
}

#endif
